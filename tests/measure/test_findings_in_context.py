"""What the arteries' names and the scan's signal add to findings."""

import numpy as np
import pytest
from nibabel.affines import apply_affine
from scipy.ndimage import gaussian_filter

from angiolift.artery_values import NOT_CEREBRAL, VALUE_OF
from angiolift.measure.calibre import measure_calibre
from angiolift.measure.centrelines import trace_courses
from angiolift.measure.findings import find_findings
from angiolift.measure.lumen import Lumen
from angiolift.measure.signal import Signal
from angiolift.measure.skeleton import Skeleton
from tests.measure.shapes import ball, changed, line

AXIS = line((-40, 0, 0), (40, 0, 0))
SHAPE = (120, 50, 50)
AFFINE = np.array([[0.5, 0, 0, -29.9], [0, 0.5, 0, -12.4], [0, 0, 0.5, -12.3], [0, 0, 0, 1]])
SAC = [(AXIS, 2), ball((0, 4.5, 0), 3.5)]
STENOSIS = [(AXIS, changed(AXIS, 2, -60, 4))]
STUMP = [(AXIS[AXIS[:, 0] < 0], 1.5)]


def cover(tubes):
    """The share of each voxel that is blood. The tubes lie along x."""
    points = apply_affine(AFFINE, np.moveaxis(np.indices(SHAPE), 0, -1))
    inside = np.full(SHAPE, -np.inf)
    for axis, radius in tubes:
        nearest = np.minimum(np.searchsorted(axis[:, 0], points[..., 0]), len(axis) - 1)
        depth = np.broadcast_to(radius, len(axis))[nearest] - np.linalg.norm(points - axis[nearest], axis=-1)
        inside = np.maximum(inside, depth)
    return np.clip(0.5 + inside / 0.5, 0, 1)


def scan_of(tubes):
    return 100 + 400 * gaussian_filter(cover(tubes), 0.8) + np.random.default_rng(0).normal(0, 4, SHAPE)


def findings_in(tubes, name=None, scan=None):
    """`name` gives the artery values of RAS points."""
    lumen = Lumen(np.argwhere(cover(tubes) >= 0.5), SHAPE, AFFINE)
    vessels = measure_calibre(lumen, trace_courses(Skeleton(lumen)))
    values = name and np.broadcast_to(name(*lumen.points.T), len(lumen.points))
    return find_findings(lumen, vessels, values, None if scan is None else Signal(scan, AFFINE))


def all_named(artery):
    return lambda *_: VALUE_OF[artery]


@pytest.mark.parametrize("tubes", [SAC, STENOSIS, STUMP], ids=["sac", "stenosis", "stump"])
def test_a_finding_names_its_artery_and_is_left_out_on_any_other_vessel(tubes):
    (finding,) = findings_in(tubes, all_named("L-ICA"))
    assert finding.to_json()["artery"] == "L-ICA"
    assert str(finding).startswith("L-ICA: ")
    assert findings_in(tubes, all_named("not cerebral")) == []


@pytest.mark.parametrize("wrong", [NOT_CEREBRAL, VALUE_OF["L-ICA"]])
def test_a_misnamed_sac_takes_the_name_of_its_vessel(wrong):
    (bulge,) = findings_in(SAC, lambda x, y, z: np.where(y > 2, wrong, VALUE_OF["R-MCA"]))
    assert bulge.artery == "R-MCA"


def test_a_plain_sac_on_a_misnamed_vessel_stays():
    (bulge,) = findings_in(SAC, lambda x, y, z: np.where(x > -20, NOT_CEREBRAL, VALUE_OF["R-MCA"]))
    assert (bulge.kind, bulge.artery) == ("bulge", None)


def test_a_thin_communicating_artery_is_no_narrowing():
    assert (
        findings_in(STENOSIS, lambda x, y, z: np.where(abs(x) < 4, VALUE_OF["Acom"], VALUE_OF["R-ACA"])) == []
    )


def test_a_thin_end_is_a_gap_only_near_the_circle():
    def carotid_until(limit):
        return lambda x, y, z: np.where(x < limit, VALUE_OF["R-ICA"], VALUE_OF["R-MCA"])

    thin = [(STUMP[0][0], 1.1)]
    assert [finding.kind for finding in findings_in(thin, carotid_until(-12))] == ["gap"]
    assert findings_in(thin, carotid_until(-28)) == []


@pytest.mark.parametrize("least", [0.6, 1.0, 1.6])
def test_the_scan_gives_the_least_diameter_where_the_mask_is_too_wide(least):
    in_mask, in_scan = ([(AXIS, changed(AXIS, 2, 25 * (diameter - 4), 5))] for diameter in (2.5, least))
    assert findings_in(in_mask) == []
    (narrowing,) = findings_in(in_mask, scan=scan_of(in_scan))
    assert narrowing.diameter_mm == pytest.approx(least, abs=0.3)
    assert narrowing.length_mm == pytest.approx(5, abs=1)


def test_a_narrowing_that_the_scan_does_not_show_is_dropped():
    assert findings_in(STENOSIS, scan=scan_of([(AXIS, 2)])) == []


@pytest.mark.parametrize("beyond", [False, True])
def test_a_gap_says_whether_signal_goes_on(beyond):
    (gap,) = findings_in(STUMP, scan=scan_of(STUMP + [(AXIS[AXIS[:, 0] > 7], 1.2)] * beyond))
    assert gap.signal_beyond is beyond
    assert findings_in(STUMP)[0].signal_beyond is None


def test_the_rim_of_a_stripped_scan_is_no_gap_but_an_end_in_a_zeroed_one_is():
    scan = scan_of(STUMP)
    stripped = scan * (np.arange(SHAPE[0]) < 63)[:, None, None]
    assert findings_in(STUMP, scan=stripped) == []
    assert [finding.kind for finding in findings_in(STUMP, scan=scan * (scan > 150))] == ["gap"]


def test_a_vertebral_artery_that_is_thin_up_to_the_basilar_is_no_narrowing():
    def basilar_from(start):
        return lambda x, y, z: np.where(x < start, VALUE_OF["L-VA"], VALUE_OF["BA"])

    thin = [(AXIS, np.where(abs(AXIS[:, 0]) < 8, 0.9, 2))]
    assert findings_in(thin, basilar_from(9)) == []
    assert [finding.artery for finding in findings_in(STENOSIS, basilar_from(4))] == ["L-VA"]
