import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from angiolift.io import on_one_grid, read_label, read_scan, save_mask
from tests.io.builders import LPS, oblique, refusal, tube, volume, write_nifti

MARKED = tube()
SHAPE = MARKED.shape
SCAN = read_scan(nibabel.Nifti1Image(volume(SHAPE), oblique()))
LABEL = SCAN.on_grid(MARKED)


def shifted(voxels):
    return oblique() @ nibabel.affines.from_matvec(np.eye(3), voxels)


def test_rounding_and_another_unit_are_the_same_grid():
    affine = np.diag([1e3, 1e3, 1e3, 1]) @ oblique(origin=(-20.5, 31.2, 7.05))
    label = nibabel.Nifti1Image(MARKED.view(np.uint8), affine)
    label.header.set_xyzt_units("micron")
    np.testing.assert_array_equal(read_label(label, SCAN).voxels, MARKED)


@pytest.mark.parametrize("order", [[[0, 1], [1, 1], [2, 1]], [[2, -1], [0, 1], [1, -1]]])
def test_a_cropped_or_padded_label_is_put_in_its_place(order):
    padded = nibabel.Nifti1Image(np.pad(MARKED, 3).view(np.uint8), shifted((-3, -3, -3)))
    for label in LABEL.slicer[5:17, 4:14, 3:13], padded, padded.slicer[8:, :17]:
        np.testing.assert_array_equal(read_label(label.as_reoriented(order), SCAN).voxels, MARKED)
    one_slice = read_label(LABEL.slicer[:, :, 6:7].as_reoriented(order), SCAN).voxels
    np.testing.assert_array_equal(one_slice, MARKED & (np.arange(16) == 6))


@pytest.mark.parametrize(
    ("crop", "affine"),
    [
        (24, shifted((0.5, 0, 0))),
        (24, shifted((2, 0, 0))),
        (24, oblique(spacing=(0.55, 0.6, 0.8))),
        (24, oblique(degrees=(0, 0, 0))),
        (24, oblique(spacing=(-0.5, 0.6, 0.8))),
        (24, np.eye(4)),
        (20, shifted((0.5, 0, 0))),
        (20, shifted((12, 0, 0))),
        (20, shifted((900, 0, 0))),
        (20, oblique(spacing=(1, 0.6, 0.8))),
    ],
)
def test_another_grid_is_refused(crop, affine):
    label = nibabel.Nifti1Image(MARKED[:crop].view(np.uint8), affine)
    assert "another grid" in refusal(read_label, label, SCAN)


def test_two_cropped_labels_meet_on_one_grid():
    low, high = (read_label(LABEL.slicer[:, :, part]) for part in (slice(0, 9), slice(6, 16)))
    for first, second in on_one_grid(low, high), on_one_grid(high, low):
        np.testing.assert_array_equal(first.vessels() | second.vessels(), MARKED)
        np.testing.assert_allclose(second.affine, SCAN.affine, atol=1e-5)


def two_faced(path, codes):
    """A scan whose qform lies whole voxels from its sform, so that a crop fits by either."""
    if codes == "Analyze":
        nibabel.Spm99AnalyzeImage(volume(SHAPE), oblique((-0.5, 0.6, 0.8), (0, 0, 0))).to_filename(
            path := path / "a.hdr"
        )
        return path
    image = nibabel.Nifti1Image(volume(SHAPE), None)
    image.set_qform(shifted((2, 0, 1)), codes[0])
    image.set_sform(oblique(), codes[1])
    image.to_filename(path / "scan.nii")
    return path / "scan.nii"


CODES = [(1, 2), (2, 2), (1, 1), (2, 1), (1, 4), (1, 0), (0, 2), (0, 0), "Analyze"]


@pytest.mark.parametrize("suffix", [".nrrd", ".mha", ".nii.gz"])
@pytest.mark.parametrize("codes", CODES)
def test_a_mask_overlays_its_scan_in_itk(tmp_path, codes, suffix):
    scan = read_scan(path := two_faced(tmp_path, codes))
    save_mask(scan.on_grid(MARKED), written := tmp_path / f"mask{suffix}", scan=scan)
    seen, mask = sitk.ReadImage(path), sitk.ReadImage(written)
    for corner in (0, 0, 0), (23, 0, 0), (0, 19, 0), (0, 0, 15):
        place = seen.TransformIndexToPhysicalPoint(corner)
        np.testing.assert_allclose(mask.TransformIndexToPhysicalPoint(corner), place, atol=1e-3)
        np.testing.assert_allclose((LPS @ scan.itk_affine @ (*corner, 1))[:3], place, atol=1e-3)
    np.testing.assert_array_equal(read_label(written, scan).voxels, MARKED)
    assert read_label(written).is_oriented == scan.is_oriented == (codes not in ((0, 0), "Analyze"))


@pytest.mark.parametrize("codes", CODES)
def test_a_label_drawn_in_either_view_is_read(tmp_path, codes):
    scan = read_scan(path := two_faced(tmp_path, codes))
    drawn = sitk.GetImageFromArray(MARKED.T.astype(np.uint8))
    drawn.CopyInformation(sitk.ReadImage(path))
    for name in "label.nrrd", "label.nii":
        for image in drawn, drawn[5:17, 4:14, 3:13]:
            sitk.WriteImage(image, tmp_path / name)
            np.testing.assert_array_equal(read_label(tmp_path / name, scan).voxels, MARKED)
    by_nibabel = write_nifti(tmp_path / "other.nii", MARKED.view(np.uint8), nibabel.load(path).affine)
    for image in by_nibabel, nibabel.load(by_nibabel).slicer[5:17, 4:14, 3:13]:
        np.testing.assert_array_equal(read_label(image, scan).voxels, MARKED)
