"""Tubes here run out of the scan, since one that stops inside it is rightly a gap."""

from itertools import pairwise

import numpy as np
import pytest

from angiolift.measure import measure
from angiolift.phantoms import head_phantom
from tests.measure.shapes import OBLIQUE, SPACINGS, ball, changed, draw, fork, helix, line, straight

at_each_spacing = pytest.mark.parametrize("spacing", SPACINGS, ids=str)
AXIS = straight(70)
ASIDE = np.array([0, 2, -1]) / np.sqrt(5)


def findings_in(tubes, spacing=SPACINGS[0], margin=-1):
    return measure(draw(tubes, spacing, margin=margin)).findings


def only(findings, kind, near=(0, 0, 0), within=2):
    assert [finding.kind for finding in findings] == [kind]
    assert np.linalg.norm(findings[0].position_ras_mm - near) < within
    return findings[0]


@at_each_spacing
@pytest.mark.parametrize("percent", [52, 60, 70])
@pytest.mark.parametrize("radius, half_length", [(2, 4), (3, 8)])
def test_narrowing(spacing, percent, radius, half_length):
    found = findings_in([(AXIS, changed(AXIS, radius, -percent, half_length))], spacing)
    assert only(found, "narrowing").percent == pytest.approx(percent, abs=10)
    assert found[0].vessel_diameter_mm == pytest.approx(2 * radius, rel=0.1)


@at_each_spacing
def test_a_long_narrowing_with_square_shoulders(spacing):
    radius = np.where(np.linalg.norm(AXIS, axis=1) < 5, 1, 2.5)
    assert only(findings_in([(AXIS, radius)], spacing), "narrowing", within=5).percent == pytest.approx(
        60, abs=10
    )


def test_a_narrowing_near_the_edge_of_the_scan():
    place = 22 * OBLIQUE  # two diameters from where it leaves
    only(findings_in([(AXIS, changed(AXIS, 2.5, -56, 7, place))]), "narrowing", place)


def test_a_narrowing_just_past_a_bifurcation():
    parent, one, other = fork(40)
    place = one[len(one) // 4]
    found = findings_in([(parent, 2.5), (one, 2.2), (other, 2)], margin=6)
    assert {finding.kind for finding in found} == {"gap"}
    for tubes in (
        [(one, changed(one, 2.2, -60, 4, place)), (other, 2)],
        [(one, changed(one, 1.8, -60, 4, place)), (other, 2.3)],
    ):
        found = [f for f in findings_in([(parent, 2.5), *tubes], margin=6) if f.kind != "gap"]
        assert only(found, "narrowing", place).percent == pytest.approx(60, abs=10)


@at_each_spacing
@pytest.mark.parametrize("percent", [60, 100])
def test_fusiform_bulge(spacing, percent):
    found = findings_in([(AXIS, changed(AXIS, 2, percent, 7))], spacing)
    assert only(found, "bulge").percent == pytest.approx(percent, abs=10)


@at_each_spacing
@pytest.mark.parametrize("sac", [2.1, 3.5, 5])
def test_sac_on_the_side(spacing, sac):
    centre = (2 + 0.6 * sac) * ASIDE
    only(findings_in([(AXIS, 2), ball(centre, sac)], spacing), "bulge", centre, within=sac)


def test_a_sac_stays_with_its_vessel_where_a_twig_passes_closer():
    over_the_dome = [(20, 0, 0), (20, 9, 0), (-20, 9, 0)]
    twig = np.vstack([line(*pair) for pair in pairwise(over_the_dome)])
    tubes = [(straight(60, (1, 0, 0)), 2), ball((0, 4.2, 0), 2.8), (twig, 1.2)]
    (bulge,) = [finding for finding in findings_in(tubes, margin=6) if finding.kind != "gap"]
    assert (bulge.kind, bulge.vessel_diameter_mm) == ("bulge", pytest.approx(4, rel=0.1))


def test_a_sac_inside_a_bend():
    bend = np.vstack(
        [line((4.5, -30, 0), (4.5, 0, 0)), helix(4.5, 0, 0.5), line((-4.5, 0, 0), (-4.5, -30, 0))]
    )
    centre = (0, 2.5, 2.5)
    found = [f for f in findings_in([(bend, 2), ball(centre, 3)], margin=6) if f.kind != "gap"]
    only(found, "bulge", centre, within=3)


def test_a_large_sac_does_not_hide_a_narrowing_nearby():
    tubes = [(AXIS, changed(AXIS, 2, -60, 4, 15 * OBLIQUE)), ball(4 * ASIDE, 6)]
    assert sorted(finding.kind for finding in findings_in(tubes)) == ["bulge", "narrowing"]


@at_each_spacing
def test_sac_at_a_bifurcation(spacing):
    tubes = [*zip(fork(70), (2, 1.6, 1.6), strict=True), ball(4 * OBLIQUE, 3.5)]
    found = [finding for finding in findings_in(tubes, spacing, margin=6) if finding.kind != "gap"]
    only(found, "bulge", 4 * OBLIQUE, within=3.5)


@at_each_spacing
def test_occlusion(spacing):
    twig = line(AXIS[-1], AXIS[-1] - 3 * OBLIQUE)  # keeps the scan as large
    only(findings_in([(AXIS[: len(AXIS) // 2], 2), (twig, 0.5)], spacing), "gap")


@at_each_spacing
def test_a_flow_void_is_one_gap(spacing):
    halves = [(line(side * 5 * OBLIQUE, side * 35 * OBLIQUE), 2) for side in (-1, 1)]
    assert only(findings_in(halves, spacing), "gap").percent == 100


def test_a_stenosis_that_breaks_the_mask_is_one_gap():
    only(findings_in([(AXIS, changed(AXIS, 2, -100, 8))]), "gap")


NORMAL = {
    "mild narrowing": [(AXIS, changed(AXIS, 2.5, -30, 5))],
    "mild bulge": [(AXIS, changed(AXIS, 2, 20, 5))],
    "taper": [(AXIS, np.linspace(3, 0.8, len(AXIS)))],
    "tapering end": [(AXIS, np.interp(AXIS @ OBLIQUE, [-5, 15], [2.5, 0]))],
    "step down": [(AXIS, np.where(AXIS @ OBLIQUE < 0, 3, 1.2))],
    "along the edge": [(line((0, 0, 0), (60, 0, 0)), 2), (line((0, 20, 20), (60, 20, 20)), 2)],
}


@at_each_spacing
@pytest.mark.parametrize("name", NORMAL)
def test_normal_shapes_are_not_findings(spacing, name):
    assert findings_in(NORMAL[name], spacing) == []


@at_each_spacing
@pytest.mark.parametrize(
    "tubes",
    [
        *(
            list(zip(fork(angle), radii, strict=True))
            for angle in (15, 35, 60, 90)
            for radii in ((2, 2, 2), (3, 2.4, 1))
        ),
        [(helix(4, 9, turns=2), 2)],
        [(np.vstack([line((20, 0, 0), (0, 0, 0)), line((0, 0, 0), (14, 14, 3))]), 2)],
        [(straight(50, (1, 0, 0)), 2), (straight(50, (0.6, 0.8, 0)) + np.array([0, 0, 3]), 2)],
        [*((line((0, y, 0), (50, y, 0)), 2.5) for y in (0, 12)), (line((25, 0, 0), (25, 12, 0)), 0.7)],
    ],
    ids=[*(f"fork {n}" for n in range(8)), "coil", "kink", "touching", "communicating"],
)
def test_forks_and_bends_are_neither_narrowings_nor_bulges(spacing, tubes):
    assert {finding.kind for finding in findings_in(tubes, spacing, margin=6)} <= {"gap"}


def test_a_lump_with_no_vessel_beside_it_is_not_a_finding():
    assert findings_in([(straight(12), 1.2), ball((0, 0, 0), 2.5)], margin=6) == []


def test_vessels_too_thin_to_judge_get_no_finding():
    tubes = [(AXIS, changed(AXIS, 1.2, -60, 4))]
    assert findings_in(tubes, (1, 1, 1)) == []
    only(findings_in(tubes, (0.4, 0.4, 0.4)), "narrowing")


def test_the_tighter_narrowing_ranks_first():
    radius = changed(AXIS, changed(AXIS, 2.5, -55, 5, -14 * OBLIQUE), -72, 5, 14 * OBLIQUE)
    assert [finding.percent for finding in findings_in([(AXIS, radius)])] == pytest.approx([72, 55], abs=5)


def test_a_healthy_head_has_no_findings():
    phantom = head_phantom(7, spacing=0.6, shape=(160, 160, 130), stenoses=0, aneurysms=0)
    result = measure(phantom.mask())
    assert len(result.branches) > 30
    assert result.findings == []


def test_findings_print_a_line_each():
    tubes = [(AXIS, changed(AXIS, 2, -60, 4, 15 * OBLIQUE)), ball(4 * ASIDE, 6)]
    bulge, narrowing = sorted(str(findings_in(tubes)).splitlines(), key=lambda text: "Narrowing" in text)
    assert "Bulge of 1" in bulge and "mm at its narrowest" in narrowing
    assert max(len(bulge), len(narrowing)) < 120
