import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from angiolift import name_arteries
from angiolift.arteries.graph import VesselGraph
from angiolift.arteries.namer import Names
from angiolift.arteries.network import BOTH_ACAS
from angiolift.arteries.voxels import voxel_values
from angiolift.artery_values import ARTERIES, NOT_CEREBRAL, OTHER, VALUE_OF, are_artery_values, values_of
from angiolift.measure import measure
from angiolift.phantoms import neck_phantom
from tests.arteries.schematic import named_head, unnamed, voxels
from tests.measure.shapes import draw, fork, straight

MAIN = values_of("ICA", "MCA", "ACA", "PCA", "VA", "BA")
SIDED = [value for value, artery in ARTERIES.items() if artery.side]


@pytest.fixture(scope="module")
def head():
    return named_head()


def dice_by_name(truth, values=MAIN):
    true = voxels(truth)
    got, true = voxels(name_arteries(unnamed(truth)))[true > 0], true[true > 0]
    assert set(got) <= set(ARTERIES)
    return {
        ARTERIES[v].name: 2 * np.sum((got == v) & (true == v)) / (np.sum(got == v) + np.sum(true == v))
        for v in values
        if np.sum(got == v) + np.sum(true == v) > 40
    }


def test_a_whole_head_is_named_and_its_sinus_is_no_artery(head):
    dice = dice_by_name(head, [*MAIN, NOT_CEREBRAL])
    assert len(dice) == 12
    assert min(dice.values()) > 0.85


@pytest.mark.parametrize("degrees", [(-35, 0, 0), (20, 0, 0), (0, 20, 0), (-10, -10, 25)])
def test_tilt_and_place_in_the_scanner_do_not_matter(head, degrees):
    turn = nib.affines.from_matvec(Rotation.from_rotvec(degrees, degrees=True).as_matrix(), [80, -200, 500])
    assert min(dice_by_name(nib.Nifti1Image(voxels(head), turn @ head.affine)).values()) > 0.85


@pytest.mark.parametrize(
    "changes",
    [
        {"low": (-60, -102, -20), "high": (60, 36, 25)},
        {"low": (-27, -24, -16), "high": (27, 22, 14)},
        {"without": ["L-ICA", "L-Pcom"]},
        {"without": ["R-M1", "R-M2"]},
        {"without": ["R-VA", "L-A1"]},
        {"without": ["R-P1"], "radii": {"R-Pcom": 1.1}},
    ],
    ids=["slab", "circle", "no ICA", "no MCA", "no VA or A1", "fetal"],
)
def test_what_is_left_of_a_head_keeps_its_names_and_none_is_made_up(changes):
    assert min(dice_by_name(named_head(**changes)).values()) > 0.7


def test_a_stump_is_no_pcom():
    head = named_head(without=["L-Pcom"])
    values = voxels(head)
    y = int((0 - head.affine[1, 3]) / 0.6)
    values[:, :y][values[:, :y] == VALUE_OF["R-Pcom"]] = 0
    assert not np.isin(voxels(name_arteries(unnamed(head))), values_of("Pcom")).any()


def test_one_mask_has_one_answer_in_any_axis_order(head):
    mask = unnamed(head)
    turned = mask.as_reoriented([[2, -1], [0, 1], [1, -1]])
    first, second = measure(mask), measure(turned)
    assert second.totals() == pytest.approx(first.totals())
    assert second.artery_rows() == [pytest.approx(row, abs=0.002) for row in first.artery_rows()]
    named = second.named_voxels
    assert np.array_equal(voxels(nib.as_closest_canonical(named.image())), voxels(first.named_voxels.image()))
    assert np.array_equal(voxels(named.image())[tuple(named.indices.T)], named.values)


def test_one_mask_has_one_answer_however_its_file_rounds_the_grid(head):
    affine = nib.affines.from_matvec(Rotation.from_rotvec([0.1, 0.03, 0.02]).as_matrix()) @ head.affine
    exact, stored = (
        measure(nib.Nifti1Image(voxels(unnamed(head)), one)) for one in (affine, affine.astype(np.float32))
    )
    assert [branch.length_mm for branch in stored.branches] == [branch.length_mm for branch in exact.branches]


def test_a_named_mask_is_measured_as_the_mask_that_it_came_from(head):
    mask = unnamed(head)
    assert measure(name_arteries(mask)).artery_rows() == measure(mask).artery_rows()


def test_corrected_names_are_taken_as_they_are(head):
    values = voxels(head).copy()
    values[values == VALUE_OF["L-MCA"]] = OTHER
    corrected = nib.Nifti1Image(values, head.affine)
    assert np.array_equal(voxels(name_arteries(corrected)), values)
    assert "L-MCA" not in {branch.artery for branch in measure(corrected).branches}


@pytest.mark.parametrize("flips", [(1, 1, 1), (-1, -1, 1)], ids=["RAS", "LPS"])
def test_no_side_is_claimed_without_an_orientation(head, flips, tmp_path):
    values = voxels(head)[tuple(slice(None, None, flip) for flip in flips)]
    image = nib.Nifti1Image((values > 0).view(np.uint8), None)
    image.header.set_zooms((0.6,) * 3)
    nib.save(image, path := tmp_path / "mask.nii")
    result = measure(path)
    got = voxels(result.named_voxels.image())
    assert set(np.unique(got)) <= {0, VALUE_OF["BA"], VALUE_OF["Acom"], OTHER, NOT_CEREBRAL}
    assert np.mean(got[values == VALUE_OF["BA"]] == VALUE_OF["BA"]) > 0.8
    assert [row.artery.name for row in result.arteries] == ["BA", "Acom", "other"]
    assert result.circle_of_willis is None
    assert "no side is claimed" in str(result)


def test_a_head_whose_header_has_it_back_to_front_gets_no_sides(head):
    wrong = nib.Nifti1Image(voxels(unnamed(head)), np.diag([-1, -1, 1, 1]) @ head.affine)
    assert not np.isin(voxels(name_arteries(wrong)), SIDED).any()


@pytest.mark.parametrize(
    "make",
    [
        lambda: draw([(straight(60), 2)]),
        lambda: draw([(axis, 1.5) for axis in fork(50)]),
        lambda: draw([(np.zeros((1, 3)), 1)]),
        lambda: neck_phantom(0).mask(),
    ],
    ids=["tube", "fork", "speck", "neck"],
)
def test_what_is_no_head_gets_no_names(make):
    result = measure(make())
    assert set(result.named_voxels.values) == {NOT_CEREBRAL}
    assert (result.arteries, result.circle_of_willis) == ([], None)
    assert result.cerebral_totals() == {"cerebral_volume_mm3": None, "cerebral_length_mm": None}


def test_an_empty_mask_stays_empty():
    assert not voxels(name_arteries(nib.Nifti1Image(np.zeros((5, 6, 7), np.uint8), np.eye(4)))).any()


@pytest.mark.parametrize(
    ("values", "are_names"),
    [
        *(([0, 1], False), ([255], False), ([2], False), ([1, 2], False), ([1, 255], False)),
        *((range(6), False), (range(60), False)),
        *((range(13), True), ([1, 99, 100], True), ([4, 5, 11], True), ([1, 2, 4, 17, 40], True)),
        ([1, 4, 6, 100, 101], True),
    ],
)
def test_names_are_told_from_marks_and_numbered_segments(values, are_names):
    assert are_artery_values(values) is are_names


def test_naming_needs_no_torch_and_prints_in_a_few_lines(head, tmp_path):
    nib.save(unnamed(head), path := tmp_path / "mask.nii")
    code = "import sys; from angiolift.measure import measure; m = measure(sys.argv[1]); print(m, repr(m))"
    check = "; assert m.arteries and 'torch' not in sys.modules"
    printed = subprocess.check_output([sys.executable, "-c", code + check, path], text=True)
    assert "Circle of Willis" in printed
    assert len(printed.splitlines()) < 20


@pytest.mark.parametrize("name", ["topbrain/topcow_ct_003.nii.gz", "topcow/circle_names.nii.gz"])
def test_real_masks(real_data, name):
    assert np.mean(list(dice_by_name(name_arteries(real_data / name)).values())) > 0.8


def test_a_file_that_names_its_segments_settles_what_they_are():
    assert are_artery_values([1, 2], {1: "Basilar artery", 2: "Right posterior cerebral artery"})
    assert not are_artery_values(range(9), {value: f"Segment_{value}" for value in range(1, 9)})


def test_fused_acas_are_parted_down_the_middle():
    axis = straight(20, (0, 0, 1))[::10]
    steps = np.arange(len(axis) - 1)[:, None] + [0, 1]
    graph = VesselGraph(axis, steps, np.full(len(steps), 1.5))
    names = Names(np.full(len(steps), BOTH_ACAS), np.eye(4))
    values = voxel_values(graph, names, axis[20] + [[1, 0, 0], [-1, 0, 0]], np.array([20, 20]), 0.5)
    assert values.tolist() == [VALUE_OF["R-ACA"], VALUE_OF["L-ACA"]]
