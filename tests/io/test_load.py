import re
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import nibabel
import numpy as np
import pytest

from angiolift.io import (
    list_scans,
    load_scan,
    read_label,
    read_scan,
)
from tests.io.builders import (
    assert_same_in_patient,
    dicom_slices,
    oblique,
    refusal,
    volume,
    write_dicom,
    write_itk,
    write_nifti,
)

NIBABELS_FILES = Path(nibabel.__file__).parent / "tests" / "data"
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
    message = refusal(read_scan, path)
    assert message.startswith(f"{path}: ") and cause in message.removeprefix(str(path))
    assert refusal(read_scan, nibabel.load(path)) == message


@pytest.mark.parametrize(
    "suffix", [".nii", ".nii.gz", ".hdr", ".nrrd", ".nhdr", ".mha", ".mhd", ".dcm", ".zip", ".png"]
)
@pytest.mark.parametrize("content", [b"", b"<html>not found</html>" * 50, bytes(range(256)) * 9])
def test_what_is_not_an_image_is_refused_in_one_line(tmp_path, capfd, suffix, content):
    (path := tmp_path / f"scan{suffix}").write_bytes(content)
    message = refusal(read_scan, path)
    assert message.startswith(f"{path}: ") and "\n" not in message
    assert capfd.readouterr() == ("", "")


def test_a_missing_path_and_a_wrong_type_are_refused(tmp_path):
    assert "no such file" in refusal(read_scan, tmp_path / "gone.nii")
    assert "not ndarray" in refusal(read_scan, volume())


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_any_name_and_case_of_suffix_is_read(tmp_path, suffix):
    path = (write_nifti if "nii" in suffix else write_itk)(tmp_path / f"scan{suffix}")
    assert_same_in_patient(read_scan(path.rename(tmp_path / f"Müller 脳 2024.10{suffix.upper()}")))


def test_a_mask_may_be_empty_and_a_scan_nearly_so(tmp_path):
    array = np.zeros((9, 9, 9), np.float32)
    assert not read_label(write_nifti(tmp_path / "mask.nii", array)).voxels.any()
    array[1, 2, 3], array[0, 0, 0], array[7, 7, 7] = 1, np.nan, np.inf
    np.testing.assert_array_equal(read_scan(write_nifti(tmp_path / "scan.nii", array)).voxels, array)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image, nibabel.MGHImage])
def test_an_image_in_memory_is_checked_without_a_copy(kind):
    array = volume((128, 128, 64, 1))
    image = kind(array, oblique())
    tracemalloc.start()
    scan = read_scan(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.shares_memory(scan.voxels, array) and peak < array.nbytes / 10
    assert scan.is_oriented
    assert_same_in_patient(scan, array[..., 0])


def test_heavy_libraries_stay_unloaded_for_nifti_and_plain_dicom(tmp_path):
    script = """
import sys
from angiolift.io import read_scan, save_mask
for path in sys.argv[1:]:
    scan = read_scan(path)
    save_mask(scan.on_grid(scan.voxels > 9), path + ".nii.gz", scan=scan)
print({"SimpleITK", "itk", "highdicom", "torch", "monai"} & set(sys.modules))
"""
    paths = write_nifti(tmp_path / "scan.nii"), write_dicom(tmp_path / "series")
    assert subprocess.check_output([sys.executable, "-c", script, *paths], text=True) == "set()\n"


def test_a_loaded_image_keeps_what_is_known_of_its_scan(tmp_path):
    image = load_scan(write_dicom(tmp_path, dicom_slices(Modality="CT", SeriesNumber=3)))
    assert type(image) is nibabel.Nifti1Image
    scan = read_scan(image)
    assert (scan.modality, scan.series, scan.source) == ("CT", "3: TOF", str(tmp_path)) and scan.stack
    image.set_sform(oblique(origin=(0, 0, 0)))
    moved = read_scan(image)
    assert moved.modality == "CT" and moved.stack is None and not moved.affine[:3, 3].any()


def test_a_series_is_refused_for_what_has_none(tmp_path):
    path = write_nifti(tmp_path / "scan.nii")
    for read, source in (
        (read_scan, path),
        (read_scan, nibabel.load(path)),
        (list_scans, path),
        (list_scans, tmp_path),
    ):
        assert "no series to choose" in refusal(read, source, 7)


@pytest.mark.parametrize("name", ["scan.mgz", "scan.mgh", "scan.nii.bz2"])
def test_other_formats_that_nibabel_writes_are_read(tmp_path, name):
    assert_same_in_patient(read_scan(path := write_nifti(tmp_path / name)))
    path.write_bytes(path.read_bytes()[:-200])
    assert "truncated" in refusal(read_scan, path)


@pytest.mark.parametrize("name", ["tiny.mnc", "small.mnc"])
def test_minc_1_and_2_are_read(name):
    expected = nibabel.load(NIBABELS_FILES / name)
    assert_same_in_patient(read_scan(NIBABELS_FILES / name), expected.get_fdata(), expected.affine)


def test_par_rec_is_read_by_either_half(tmp_path):
    """Made of the first of three volumes in nibabel's example."""
    example = NIBABELS_FILES / "phantom_EPI_asc_CLEAR_2_1.PAR"
    lines = [line for line in example.read_text().splitlines() if not re.match(r" +\d+ +1 +[23] ", line)]
    (tmp_path / "a.PAR").write_text(re.sub(r"(number of dynamics +: +)3", r"\g<1>1", "\n".join(lines)))
    assert "a.rec, is missing" in refusal(read_scan, tmp_path / "a.PAR")
    shutil.copy(example.with_suffix(".REC"), tmp_path / "a.REC")
    expected = nibabel.load(example)
    for name in "a.PAR", "a.REC":
        assert_same_in_patient(read_scan(tmp_path / name), expected.get_fdata()[..., 0], expected.affine)
    assert [scan.files for scan in list_scans(tmp_path).scans] == [(tmp_path / "a.PAR", tmp_path / "a.REC")]


@pytest.mark.parametrize("name", ["scan.nii", "deep/scan.nii.gz", "scan.hdr"])
def test_a_zipped_image_is_read(tmp_path, name):
    path = write_nifti(tmp_path / "in" / name)
    assert_same_in_patient(read_scan(shutil.make_archive(tmp_path / "scan", "zip", tmp_path / "in")))
    path.write_bytes(path.read_bytes()[:90])
    message = refusal(read_scan, shutil.make_archive(tmp_path / "cut", "zip", tmp_path / "in"))
    assert message.startswith(f"{tmp_path / 'cut.zip' / name}: truncated")
