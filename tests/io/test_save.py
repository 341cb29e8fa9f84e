import nibabel
import numpy as np
import pytest

from angiolift.io import (
    read_label,
    read_scan,
    save_mask,
)
from tests.io.builders import oblique, refusal, volume, write_dicom, write_nifti


def mask_of(scan):
    return scan.on_grid(scan.voxels > 500)


@pytest.fixture
def scan(tmp_path):
    return read_scan(write_nifti(tmp_path / "in" / "scan.nii"))


@pytest.mark.parametrize("codes", [(1, 2), (1, 0), (0, 4), (0, 0)])
def test_the_mask_carries_qform_sform_and_unit_but_no_text(tmp_path, codes):
    source = nibabel.Nifti1Image(volume(), None)
    source.set_qform(oblique((500, 600, 800)), codes[0])
    source.set_sform(oblique((500, 600, 800), degrees=(0, 20, 0)), codes[1])
    source.header.set_xyzt_units("micron")
    source.header["descrip"], source.header["cal_max"] = "a name", 900
    source.to_filename(tmp_path / "scan.nii")
    scan = read_scan(tmp_path / "scan.nii")
    save_mask(mask_of(scan), tmp_path / "mask.nii.gz", scan=scan)

    written = nibabel.load(tmp_path / "mask.nii.gz").header
    np.testing.assert_array_equal(written.get_qform(), source.get_qform())
    np.testing.assert_array_equal(written.get_sform(), source.get_sform())
    assert (written["qform_code"], written["sform_code"]) == codes
    assert (written.get_xyzt_units()[0], written.get_data_dtype()) == ("micron", np.uint8)
    assert written["descrip"] == (b"" if any(codes) else b"orientation unknown") and written["cal_max"] == 0


@pytest.mark.parametrize("suffix", [".nii", ".NII.GZ", ".nrrd", ".NRRD", ".mha", ".MHA"])
def test_a_sheared_grid_and_probabilities_are_kept_under_any_name(tmp_path, suffix):
    sheared = oblique()
    sheared[0, 2] += 0.05
    scan = read_scan(write_nifti(tmp_path / "scan.nii", affine=sheared))
    probabilities = (volume() / 1000).astype(np.float32)
    save_mask(scan.on_grid(probabilities), path := tmp_path / "out" / f"é 1.0{suffix}", scan=scan)
    np.testing.assert_allclose(read_scan(path).affine, sheared, atol=1e-5)
    np.testing.assert_array_equal(read_scan(path).voxels, probabilities, strict=True)
    assert list(path.parent.iterdir()) == [path]


def test_a_mask_in_another_axis_order_is_written_on_the_scans_grid(tmp_path, scan):
    save_mask(mask_of(scan).as_reoriented([[2, -1], [0, 1], [1, -1]]), tmp_path / "mask.nii", scan=scan)
    np.testing.assert_array_equal(read_label(tmp_path / "mask.nii").voxels, volume() > 500)


def test_one_mask_always_gives_the_same_bytes(tmp_path, scan):
    for name in "ab":
        save_mask(mask_of(scan), tmp_path / f"{name}.nii.gz", scan=scan)
    assert (tmp_path / "a.nii.gz").read_bytes() == (tmp_path / "b.nii.gz").read_bytes()


def test_an_existing_output_needs_overwrite(tmp_path, scan):
    (path := tmp_path / "mask.nii").write_text("earlier")
    assert "--overwrite" in refusal(save_mask, mask_of(scan), path, scan=scan)
    assert path.read_text() == "earlier"
    save_mask(mask_of(scan), path, scan=scan, overwrite=True)
    np.testing.assert_array_equal(read_label(path, scan).voxels, volume() > 500)


def test_an_input_is_never_overwritten(tmp_path, scan):
    (tmp_path / "link").symlink_to(tmp_path / "in")
    series = read_scan(write_dicom(tmp_path / "series"))
    for given, path in (scan, tmp_path / "link" / "scan.nii"), (series, tmp_path / "series" / "IM002.dcm"):
        assert "is an input" in refusal(save_mask, mask_of(given), path, scan=given, overwrite=True)


@pytest.mark.parametrize(("name", "cause"), [("mask.png", "End it in"), ("mask.dcm", "is not DICOM")])
def test_a_format_that_cannot_be_written_is_refused(tmp_path, scan, name, cause):
    assert cause in refusal(save_mask, mask_of(scan), tmp_path / name, scan=scan)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".dcm"])
def test_a_full_disk_leaves_nothing_behind(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    scan = read_scan(write_dicom(tmp_path / "series"))
    noise = scan.on_grid((volume() / 1000).astype(np.float32))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (600, limits[1]))
    try:
        with pytest.raises(OSError) as raised:
            save_mask(noise, tmp_path / "out" / f"mask{suffix}", scan=scan)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "\n" not in str(raised.value)
    assert not list((tmp_path / "out").iterdir())
