import subprocess
import sys
import tracemalloc

import nibabel
import numpy as np
import pytest

from angiolift.io import as_scan, load_mask, load_scan, voxels
from tests.io.builders import (
    assert_same_in_patient,
    oblique,
    refusal,
    volume,
    write_dicom,
    write_itk,
    write_nifti,
)

RGB = np.dtype([("R", "u1"), ("G", "u1"), ("B", "u1")])
REFUSED = {
    "4D": volume((4, 5, 6, 2)),
    "2D": volume((4, 5)),
    "2D slice": volume((4, 1, 6)),
    "RGB": volume((4, 5, 6, 3)).astype(np.uint8).view(RGB)[..., 0],
    "complex": volume().astype(np.complex64),
    "constant": np.full((4, 5, 6), 7, np.int16),
    "is constant": np.full((4, 5, 6), np.nan, np.float32),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_and_an_image_in_memory_are_refused_alike(tmp_path, cause):
    path = write_nifti(tmp_path / "scan.nii", REFUSED[cause])
    message = refusal(load_scan, path)
    assert message.startswith(f"{path}: ") and cause in message.removeprefix(str(path))
    assert refusal(as_scan, nibabel.load(path)) == message


@pytest.mark.parametrize(
    "suffix", [".nii", ".nii.gz", ".hdr", ".nrrd", ".nhdr", ".mha", ".mhd", ".dcm", ".zip", ".png"]
)
@pytest.mark.parametrize("content", [b"", b"<html>not found</html>" * 50, bytes(range(256)) * 9])
def test_what_is_not_an_image_is_refused_in_one_line(tmp_path, capfd, suffix, content):
    (path := tmp_path / f"scan{suffix}").write_bytes(content)
    message = refusal(load_scan, path)
    assert message.startswith(f"{path}: ") and "\n" not in message
    assert capfd.readouterr() == ("", "")


def test_a_missing_path_and_a_wrong_type_are_refused(tmp_path):
    assert "no such file" in refusal(load_scan, tmp_path / "gone.nii")
    assert "not ndarray" in refusal(as_scan, volume())


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_any_name_and_case_of_suffix_is_read(tmp_path, suffix):
    path = (write_nifti if "nii" in suffix else write_itk)(tmp_path / f"scan{suffix}")
    assert_same_in_patient(load_scan(path.rename(tmp_path / f"Müller 脳 2024.10{suffix.upper()}")))


def test_a_mask_may_be_empty_and_a_scan_nearly_so(tmp_path):
    array = np.zeros((9, 9, 9), np.float32)
    assert not voxels(load_mask(write_nifti(tmp_path / "mask.nii", array))).any()
    array[1, 2, 3], array[0, 0, 0], array[7, 7, 7] = 1, np.nan, np.inf
    np.testing.assert_array_equal(voxels(load_scan(write_nifti(tmp_path / "scan.nii", array))), array)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image, nibabel.MGHImage])
def test_an_image_in_memory_is_checked_without_a_copy(kind):
    array = volume((128, 128, 64, 1))
    image = kind(array, oblique())
    tracemalloc.start()
    scan = as_scan(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.shares_memory(voxels(scan), array) and peak < array.nbytes / 10
    assert type(scan) is nibabel.Nifti1Image
    assert_same_in_patient(scan, array[..., 0])


def test_heavy_libraries_stay_unloaded_for_nifti_and_plain_dicom(tmp_path):
    script = """
import sys
from angiolift.io import load_scan, save_mask
for path in sys.argv[1:]:
    scan = load_scan(path)
    save_mask(scan, path + ".nii.gz", scan=scan)
print({"SimpleITK", "itk", "highdicom", "torch", "monai"} & set(sys.modules))
"""
    paths = write_nifti(tmp_path / "scan.nii"), write_dicom(tmp_path / "series")
    assert subprocess.check_output([sys.executable, "-c", script, *paths], text=True) == "set()\n"
