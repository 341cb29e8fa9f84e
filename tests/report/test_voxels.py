"""Which voxels a page holds, and where it puts them."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import distance_transform_edt

from angiolift.artery_values import NOT_CEREBRAL, VALUE_OF
from angiolift.io import read_scan
from angiolift.report.cloud import Cloud
from angiolift.report.interior import Interior
from angiolift.report.pictures import sheet
from angiolift.report.scan_report import ScanReport
from angiolift.report.scene import Scene
from angiolift.report.slices import Block
from tests.report.browsing import centre_of
from tests.report.scenes import named_circle, one_sided, scan_of, stenosed

SPACING = 2.0
MCA = VALUE_OF["R-MCA"]
EXPORTS = {
    "gamma": np.sqrt,
    "clipped": lambda values: values.clip(0, 255).astype(np.uint8),
    "shifted": lambda values: values / 500 - 1,
    "tissue subtracted": lambda values: (values - 120).clip(0),
}


@pytest.fixture(scope="module")
def head():
    """A head with a nose and bright scalp, each voxel's depth under its skin, and an artery on each side."""
    x, y, z = np.ix_(*(SPACING * (np.arange(side) - side / 2) for side in (100, 116, 70)))
    inside = ((x / 75) ** 2 + (y / 92) ** 2 + (z / 85) ** 2 < 1) | (
        x**2 + (y - 95) ** 2 + (z + 25) ** 2 < 15**2
    )
    depth = distance_transform_edt(inside, SPACING)
    right, left = (((x - at) ** 2 + z**2 < 9) & (abs(y) < 50) for at in (40, -40))
    values = np.select([right | left, depth > 6, inside], [400, 100, 600], 10)
    return values + np.random.default_rng(0).normal(0, 4, values.shape), depth, right, left


def scene_of(values, names):
    affine = np.diag([SPACING] * 3 + [1])
    return Scene(values, affine, np.array(np.nonzero(names), np.int32), names[names > 0].astype(np.uint8))


@pytest.mark.parametrize("skin", [0, NOT_CEREBRAL, MCA], ids=["not marked", "marked", "named as an artery"])
@pytest.mark.parametrize("arteries", [0, NOT_CEREBRAL, MCA], ids=["missed", "unnamed", "named"])
def test_no_skin_is_in_the_cloud_or_the_slices_whatever_the_mask(head, arteries, skin):
    values, depth, right, left = head
    scene = scene_of(values, np.select([right | left, (depth > 0) & (depth <= 6)], [arteries, skin]))
    interior = Interior(scene)
    cloud = Cloud.of(scene, interior)
    assert depth[tuple(cloud.points)].min() > 6
    assert (right | left)[tuple(cloud.points)].sum() >= (right | left).sum()
    block = Block.around(scene, interior, scene.size_mm / 2, 1000, most_voxels=values.size)
    assert depth[(block.grey > 0) | (block.arteries > 0)].min() > 6
    assert block.grey[depth > 24].all()


@pytest.mark.parametrize("change", EXPORTS.values(), ids=EXPORTS)
def test_the_skin_is_found_in_an_export_too(head, change):
    values, depth, right, _ = head
    scene = scene_of(change(abs(values)), 0 * right)
    assert depth[tuple(Cloud.of(scene, Interior(scene)).points)].min() > 6


def test_a_crop_and_a_padded_slab_keep_their_cut_faces(head):
    values, depth, right, _ = head
    crop = values[30:70, 30:70].copy()
    crop[:10, :10] = 10  # a sinus
    assert Interior(scene_of(crop, 0 * right[30:70, 30:70])).deep.all()
    slab = values * (np.arange(70) >= 30)
    interior = Interior(scene_of(slab, 0 * right))
    assert interior.deep[interior.cells_of(np.array(np.nonzero(depth > 24)))].all()


def test_a_scan_of_vessels_alone_is_shown_whole(head):
    *_, right, left = head
    scene = scene_of(400.0 * (right | left), NOT_CEREBRAL * (right | left))
    assert Interior(scene).shown_of_mask().all()


def test_a_mask_that_lacks_one_side_does_not_hide_it(head):
    values, _, right, left = head
    scene = scene_of(values, MCA * right)
    assert left[tuple(Cloud.of(scene, Interior(scene)).points)].sum() == left.sum()


def test_a_mask_of_one_stump_does_not_hide_the_rest(head):
    values, _, right, _ = head
    scene = scene_of(values, MCA * (right & (np.arange(116) == 58)[:, None]))
    assert len(np.unique(Cloud.of(scene, Interior(scene)).points[1])) > 45


def test_deep_fat_beyond_the_arteries_is_not_in_the_mip(head):
    values, depth, *_ = head
    tree = np.zeros(values.shape, np.uint8)
    tree[25:75:7, 25:76:10, 15:60:11] = MCA
    orbit = np.zeros(values.shape, bool)
    orbit[40:60, 86:92, 30:36] = True
    assert depth[orbit].min() > 16
    scene = scene_of(np.where(orbit, 600, values), tree + NOT_CEREBRAL * orbit)
    assert not orbit[tuple(Cloud.of(scene, Interior(scene)).points)].any()


def test_a_cap_of_scalp_is_white_in_the_picture_and_hides_no_artery(head):
    values, depth, right, _ = head
    cap = (depth > 0) & (depth <= 6) & (np.arange(70) > 55)

    def picture(names):
        scene = scene_of(values, names)
        return np.asarray(sheet(scene, Cloud.of(scene, Interior(scene)), ["axial"], side=200)).astype(int)

    sound, capped = picture(MCA * right), picture(MCA * right + NOT_CEREBRAL * cap)
    assert (sound.min(axis=2) > 200).mean() < 0.01 < 0.1 < (capped.min(axis=2) > 200).mean()
    assert (capped[..., 0] - capped[..., 2] > 200).sum() > 100


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.permutations([0, 1, 2]), st.tuples(*[st.sampled_from([1, -1])] * 3))
def test_the_picture_follows_the_patient_in_any_axis_order(tmp_path_factory, order, flips):
    mask, path = stenosed(), tmp_path_factory.mktemp("picture") / "picture.png"
    scan = scan_of(mask).as_reoriented(np.column_stack([order, flips]))
    ScanReport("", scan, mask, model="").save_picture(path)
    # The tube rises to the patient's right and front: up and to the left in all three views.
    for red, green, _ in np.split(np.moveaxis(np.asarray(Image.open(path)).astype(int), -1, 0), 3, axis=2):
        tube = red - green > 100
        assert np.corrcoef(np.nonzero(tube))[0, 1] > 0.8


def test_the_picture_is_radiological_and_claims_no_side_that_the_file_does_not(tmp_path):
    mask = one_sided()
    ScanReport("", scan_of(mask), mask, model="").save_picture(tmp_path / "picture.png")
    red, green, blue = np.moveaxis(np.asarray(Image.open(tmp_path / "picture.png")).astype(int), -1, 0)[
        ..., :560
    ]
    assert centre_of(red - green > 100)[0] < 0.5
    marks = green - blue > 50
    assert marks[260:300, :30].sum() > marks[260:300, -30:].sum() > 0  # an R takes more ink than an L

    scan = replace(read_scan(scan_of(mask)), is_oriented=False)
    ScanReport("", scan, mask, model="").save_picture(tmp_path / "picture.png")
    _, green, blue = np.moveaxis(np.asarray(Image.open(tmp_path / "picture.png")).astype(int), -1, 0)
    assert not (green - blue > 50).any()


@pytest.mark.parametrize("padding", [0, np.nan, np.inf])
def test_padding_does_not_darken_the_vessels(padding):
    mask = one_sided()
    scan = nib.Nifti1Image(np.pad(scan_of(mask).get_fdata(), 20, constant_values=padding), mask.affine)
    ball = np.pad(mask.dataobj, 20)
    scene = replace(
        Scene.of(read_scan(scan), None), marked=np.array(np.nonzero(ball)), arteries=100 * ball[ball > 0]
    )
    cloud = Cloud.of(scene, Interior(scene))
    assert cloud.grey[cloud.arteries > 0].min() > 200


def test_a_page_of_fine_noise_with_many_findings_is_under_15_mb(tmp_path):
    circle, tube = named_circle(), stenosed()
    report = ScanReport("", scan_of(circle), circle, model="")
    finding = ScanReport("", scan_of(tube), tube, model="").measures.findings[0]
    report.measures.findings[:] = [finding] * 60
    rng = np.random.default_rng(0)
    values = rng.integers(0, 256, (300, 300, 200), np.uint8)
    marked = np.array(np.nonzero(values > 240), np.int32)
    affine = nib.affines.from_matvec(0.2 * np.eye(3), [-30, -30, -20])
    report._scene = Scene(values, affine, marked, rng.choice([4, 5, 6, 7], marked.shape[1]).astype(np.uint8))
    report._interior = Interior(report._scene)
    report._cloud = Cloud.of(report._scene, report._interior)
    report.save_page(tmp_path / "page.html")
    assert 5e6 < (tmp_path / "page.html").stat().st_size < 15e6
