import json
import tracemalloc

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from angiolift.errors import InputError
from angiolift.measure import measure, tracing
from tests.measure.shapes import OBLIQUE, SPACINGS, ball, draw, fork, helix, length_of, line, straight

at_each_spacing = pytest.mark.parametrize("spacing", SPACINGS, ids=str)


def close_to_radius(radius, spacing):
    return pytest.approx(radius, rel=0.1, abs=min(spacing) / 4)


@at_each_spacing
@pytest.mark.parametrize("radius", [0.9, 2, 3.5])
@pytest.mark.parametrize("direction", [OBLIQUE, (0, 0, 1)], ids=["oblique", "axial"])
@pytest.mark.parametrize("flat_ends", [True, False])
def test_tube(spacing, radius, direction, flat_ends):
    result = measure(draw([(straight(60, direction), radius)], spacing, flat_ends=flat_ends)).to_json()
    (branch,) = result["branches"]
    assert result["length_mm"] == pytest.approx(60, rel=0.03)
    assert branch["mean_radius_mm"] == close_to_radius(radius, spacing)
    assert branch["radius_mm"] == [close_to_radius(radius, spacing)] * len(branch["points_ras_mm"])
    assert branch["tortuosity"] == pytest.approx(1, abs=0.02)


@at_each_spacing
@pytest.mark.parametrize("coil, pitch, radius", [(10, 12, 1.5), (6, 8, 1), (8, 14, 2.5)])
@pytest.mark.parametrize("flat_ends", [True, False])
def test_helix(spacing, coil, pitch, radius, flat_ends):
    axis = helix(coil, pitch, turns=2)
    (branch,) = measure(draw([(axis, radius)], spacing, flat_ends=flat_ends)).to_json()["branches"]
    assert branch["length_mm"] == pytest.approx(length_of(axis), rel=0.03)
    assert branch["mean_radius_mm"] == close_to_radius(radius, spacing)
    assert branch["tortuosity"] == pytest.approx(length_of(axis) / (2 * pitch), rel=0.05)
    assert np.median(KDTree(axis).query(branch["points_ras_mm"])[0]) < max(spacing) / 3


@at_each_spacing
@pytest.mark.parametrize(
    "half_angle, radii", [(20, (2, 1.6, 1.6)), (35, (2, 2, 2)), (60, (2, 1.6, 1.2)), (90, (1, 2.5, 2.5))]
)
def test_bifurcation(spacing, half_angle, radii):
    result = measure(draw(list(zip(fork(half_angle), radii, strict=True)), spacing)).to_json()
    branches = result["branches"]
    assert result["length_mm"] == pytest.approx(90, rel=0.03)
    assert [branch["length_mm"] for branch in branches] == pytest.approx([30] * 3, rel=0.05)
    assert sorted(branch["mean_radius_mm"] for branch in branches) == close_to_radius(sorted(radii), spacing)
    (junction,) = set.intersection(*(set(branch["nodes"]) for branch in branches))
    places = {tuple(branch["points_ras_mm"][-branch["nodes"].index(junction)]) for branch in branches}
    assert len(places) == 1
    assert np.linalg.norm(places.pop()) < 1.5


@pytest.mark.parametrize("width", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_bars_of_even_width_survive(width, axis):
    mask = np.zeros((60, 12, 12), np.uint8)
    mask[5:55, 3 : 3 + width, 3 : 3 + width] = 1
    result = measure(nib.Nifti1Image(np.moveaxis(mask, 0, axis), np.eye(4))).totals()
    assert result["volume_mm3"] == 50 * width**2
    assert (result["branch_count"], result["length_mm"]) == (1, pytest.approx(50, rel=0.03))
    assert result["mean_radius_mm"] == pytest.approx(width / np.sqrt(np.pi), rel=0.02)


def test_a_tube_as_wide_as_an_aorta():
    (branch,) = measure(draw([(straight(110), 15)], (1, 1, 1), margin=17)).to_json()["branches"]
    assert (branch["length_mm"], branch["mean_radius_mm"]) == pytest.approx((110, 15), rel=0.03)


def test_a_ring_stays_closed():
    halves = measure(draw([(helix(12, 0, turns=1), 1.5)])).branches
    assert sum(half.length_mm for half in halves) == pytest.approx(2 * np.pi * 12, rel=0.03)
    assert halves[0].nodes == halves[1].nodes[::-1]
    assert [half.tortuosity for half in halves] == pytest.approx([np.pi / 2] * 2, rel=0.1)


def test_a_circle_with_feeders_keeps_its_loop():
    feeders = [(line((side * 12, 0, 0), (side * 30, 0, 10)), 2) for side in (-1, 1)]
    result = measure(draw([(helix(12, 0, turns=1), 1.2), *feeders])).totals()
    assert result["branch_count"] == 4
    assert result["length_mm"] == pytest.approx(2 * np.pi * 12 + 2 * np.hypot(18, 10), rel=0.03)


def test_crossing_vessels_meet_once():
    result = measure(draw([(straight(50, (1, 0, 0)), 2), (straight(50, (0, 0.6, 0.8)), 2)])).totals()
    assert (result["branch_count"], result["length_mm"]) == (4, pytest.approx(100, rel=0.03))


def test_bumps_pinholes_and_specks_make_no_branches():
    bumps = [ball((x, 2 * np.cos(x), 2 * np.sin(x)), 1) for x in range(-20, 21, 5)]
    mask = draw([(straight(60, (1, 0, 0)), 2), *bumps, ball((0, 9, 0), 1.5)])
    x, y, _ = np.rint(nib.affines.apply_affine(np.linalg.inv(mask.affine), (2, 0, 0))).astype(int)
    mask.dataobj[x : x + 4, y] = 0
    result = measure(mask).totals()
    assert (result["piece_count"], result["branch_count"]) == (2, 1)
    assert result["length_mm"] == pytest.approx(60, rel=0.03)


def test_a_twig_takes_no_width_from_its_trunk():
    twig = line((0, 0, 0), (0, 20, 5))
    *trunk, thin = measure(draw([(straight(60, (1, 0, 0)), 3), (twig, 0.7)])).branches
    assert np.concatenate([branch.radius_mm for branch in trunk]) == pytest.approx(3, rel=0.05)
    assert thin.radius_mm == pytest.approx(0.7, abs=0.125)


def test_share_too_thin_to_judge():
    result = measure(draw([(straight(60), 2), (straight(20) + np.array([0, 12, 0]), 0.5)])).to_json()
    assert result["thinnest_judged_mm"] == 1.5
    assert result["too_thin_share"] == pytest.approx(0.25, abs=0.01)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.permutations([0, 1, 2]), st.tuples(*[st.sampled_from([1, -1])] * 3), st.integers(0, 1000))
def test_axis_order_and_tilt_do_not_matter(order, flips, seed):
    mask = draw([(straight(60), 2)], (0.9, 0.45, 0.6)).as_reoriented(np.column_stack([order, flips]))
    turn = nib.affines.from_matvec(Rotation.random(random_state=seed).as_matrix(), (10, -20, 30))
    (branch,) = measure(nib.Nifti1Image(np.asarray(mask.dataobj), turn @ mask.affine)).branches
    axis = nib.affines.apply_affine(turn, straight(60))
    assert branch.length_mm == pytest.approx(60, rel=0.03)
    assert KDTree(axis).query(branch.points_ras_mm[1:-1])[0].max() < 0.45


@pytest.mark.parametrize("unit, per_mm", [("meter", 0.001), ("micron", 1000)])
def test_other_units_give_millimetres(unit, per_mm):
    mask = draw([(straight(30), 1.5)])
    scaled = nib.Nifti1Image(mask.dataobj, np.diag([per_mm] * 3 + [1]) @ mask.affine)
    scaled.header.set_xyzt_units(unit)
    assert measure(scaled).totals() == pytest.approx(measure(mask).totals(), rel=0.01)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.tuples(*[st.integers(1, 24)] * 3),
    st.tuples(*[st.sampled_from([0.3, 0.5, 1, 3])] * 3),
    st.sampled_from([0, 0.7, 1.5]),
    st.floats(0.01, 1),
)
@pytest.mark.filterwarnings("error")
def test_any_mask_gives_finite_measures(seed, shape, spacing, blur, share):
    field = gaussian_filter(np.random.default_rng(seed).random(shape), blur)
    mask = (field <= np.quantile(field, share)).astype(np.uint8)
    result = measure(nib.Nifti1Image(mask, np.diag([*spacing, 1]))).to_json()
    json.dumps(result, allow_nan=False)
    assert result["volume_mm3"] == pytest.approx(mask.sum() * np.prod(spacing), abs=0.001)
    assert all(b["mean_radius_mm"] > 0 and b["tortuosity"] >= 1 for b in result["branches"])


def test_an_empty_mask_gives_zeros():
    result = measure(nib.Nifti1Image(np.zeros((9, 9, 9), np.uint8), np.eye(4))).to_json()
    assert "empty" in result.pop("message")
    assert not any(result.values())


def test_the_empty_volume_costs_one_byte_a_voxel():
    mask = np.zeros((300, 300, 300), np.uint8, order="F")
    mask[5:8, 5:8, 5:45] = mask[-8:-5, -8:-5, -45:-5] = 1
    tracemalloc.start()
    result = measure(nib.Nifti1Image(mask, np.eye(4))).totals()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result["length_mm"] == pytest.approx(80, rel=0.03)
    assert peak < 1.2 * mask.size


def test_a_scan_is_not_taken_for_a_mask():
    with pytest.raises(InputError, match="not a mask"):
        measure(nib.Nifti1Image(np.random.default_rng(0).random((9, 9, 9)), np.eye(4)))


def test_too_many_voxels_are_refused(monkeypatch):
    monkeypatch.setattr(tracing, "MAX_VESSEL_VOXELS", 100)
    with pytest.raises(InputError, match="729 voxels are marked, and the limit is 100"):
        measure(nib.Nifti1Image(np.ones((9, 9, 9), np.uint8), np.eye(4)))
