import json
import math

import pytest

from angiolift.measure import measure
from angiolift.measure.artery_table import NOT_SEEN, OUTSIDE, SEEN, TOO_THIN
from tests.arteries import schematic
from tests.arteries.schematic import named_head, tubes
from tests.measure.shapes import length_of


def measured(**changes):
    result = measure(named_head(without=["not cerebral", *changes.pop("without", [])], **changes))
    return {row["artery"]: row for row in result.artery_rows()}, result.circle_of_willis


@pytest.fixture(scope="module")
def whole():
    return measure(named_head())


@pytest.mark.parametrize(
    ("name", "segments", "branches"),
    [
        ("L-MCA", ("L-M1", "L-M2"), 3),
        ("R-ACA", ("R-A1", "R-A2"), 1),
        ("L-PCA", ("L-P1", "L-P2"), 1),
        ("BA", ("BA",), 1),
    ],
)
def test_an_artery_has_its_drawn_size(whole, name, segments, branches):
    (row,) = (row for row in whole.arteries if row.artery.name == name)
    drawn = [
        (radius, length_of(course))
        for segment in segments
        for one, radius, course in tubes()
        if one == segment
    ]
    assert row.length_mm == pytest.approx(sum(length for _, length in drawn), rel=0.08)
    assert row.volume_mm3 == pytest.approx(sum(math.pi * r**2 * length for r, length in drawn), rel=0.12)
    assert (row.state, row.branch_count, row.leaves_scan) == (SEEN, branches, False)
    assert row.trunk_length_mm == pytest.approx(drawn[0][1], abs=2.5)
    assert row.trunk_mean_diameter_mm == pytest.approx(2 * drawn[0][0], abs=0.2)
    assert 0.85 * row.trunk_mean_diameter_mm < row.trunk_least_diameter_mm <= row.trunk_mean_diameter_mm


def test_totals_leave_the_sinus_out(whole):
    totals, sinus = whole.cerebral_totals(), length_of(schematic.SINUS)
    assert whole.totals()["length_mm"] - totals["cerebral_length_mm"] == pytest.approx(sinus, rel=0.05)
    assert whole.volume_mm3 - totals["cerebral_volume_mm3"] == pytest.approx(9 * math.pi * sinus, rel=0.05)


def test_branches_carry_their_artery_and_trunk(whole):
    branches = json.loads(json.dumps(whole.to_json(), allow_nan=False))["branches"]
    trunks = {(branch["artery"], branch["segment"]) for branch in branches if branch["segment"]}
    assert trunks == {(f"{side}-{tree}CA", f"{tree}1") for side in "RL" for tree in "MAP"}
    assert sum(branch["artery"] == "R-MCA" for branch in branches) == 3


def test_a_complete_circle(whole):
    circle = whole.circle_of_willis
    assert (circle.complete, circle.variants) == (True, [])
    assert circle.segments["Acom"].position_ras_mm == pytest.approx([0, 10, 3], abs=1.5)


def test_variants_and_what_is_not_seen():
    rows, circle = measured(without=["R-P1", "L-A1", "R-VA"], radii={"L-Pcom": 1.3, "L-P1": 0.8})
    assert circle.variants == [
        "fetal PCA on the right, with no P1 seen",
        "fetal PCA on the left, with a Pcom wider than the P1",
        "A1 not seen on the left",
    ]
    assert circle.complete is False
    assert (rows["L-ACA"]["state"], rows["L-ACA"]["trunk_state"]) == (SEEN, NOT_SEEN)
    assert {key for key, x in rows["R-VA"].items() if x is not None} == {
        *("artery", "side", "value", "state", "trunk", "trunk_state")
    }
    assert rows["R-VA"]["state"] == NOT_SEEN


def test_what_the_scan_does_not_reach_is_outside_it():
    rows, circle = measured(low=(-40, -30, -16), high=(40, 25, 20))
    assert (rows["L-VA"]["state"], rows["L-VA"]["length_mm"]) == (OUTSIDE, None)
    assert (rows["BA"]["leaves_scan"], circle.complete) == (True, True)

    rows, circle = measured(low=(-60, -70, 12))
    assert (rows["R-MCA"]["state"], rows["R-MCA"]["trunk_state"], rows["R-ICA"]["state"]) == (
        SEEN,
        OUTSIDE,
        OUTSIDE,
    )
    assert ({one.state for one in circle.segments.values()}, circle.complete, circle.variants) == (
        {OUTSIDE},
        None,
        [],
    )


def test_coarse_voxels_give_no_diameters_and_deny_no_thin_artery():
    rows, circle = measured(without=["L-Pcom"], spacing=1.3)
    assert (rows["L-Pcom"]["state"], circle.complete) == (TOO_THIN, None)
    assert (rows["R-ACA"]["trunk_state"], rows["R-ACA"]["trunk_mean_diameter_mm"]) == (TOO_THIN, None)
    assert rows["R-ICA"]["trunk_mean_diameter_mm"] == pytest.approx(4.4, abs=0.3)
