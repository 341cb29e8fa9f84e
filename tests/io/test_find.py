import shutil
import zipfile

import pytest

from angiolift.io import find_scans, load_scan, on_grid_of, save_mask, scan_name, voxels
from tests.io.builders import assert_same_in_patient, dicom_slices, refusal, volume, write_dicom, write_nifti


def found(folder):
    return [path.relative_to(folder).as_posix() for path in find_scans(folder)]


@pytest.mark.parametrize(
    ("file", "name"),
    [("a.b c.NII.GZ", "a.b c"), ("2024.10.nrrd", "2024.10"), ("001.zip", "001"), ("1.2.840", "1.2.840")],
)
def test_a_name_loses_only_its_image_suffix(file, name):
    assert scan_name(file) == name


def test_image_files_are_found_once_at_any_depth(tmp_path):
    for name in "a/x.nii.gz", "b/c/x.nii.gz", "pair.hdr", "._x.nii.gz", ".cache/x.nii", "__MACOSX/x.nii":
        write_nifti(tmp_path / name)
    (tmp_path / "notes.txt").write_text("not a scan")
    (tmp_path / "a" / "circle").symlink_to(tmp_path)
    (tmp_path / "broken.nii").symlink_to(tmp_path / "gone")
    write_nifti(tmp_path / "half.hdr").unlink()
    assert found(tmp_path) == ["a/x.nii.gz", "b/c/x.nii.gz", "broken.nii", "half.img", "pair.hdr"]


def test_a_study_is_one_scan_however_its_series_are_filed(tmp_path):
    write_dicom(tmp_path / "one/study/tof", name="{}")
    write_dicom(tmp_path / "one/study/scout", dicom_slices(SeriesDescription="localizer"))
    write_dicom(tmp_path / "two/tof", dicom_slices(StudyInstanceUID="1.9"))
    write_dicom(tmp_path / "three", dicom_slices(PatientID="the same study UID, from an anonymiser"))
    assert found(tmp_path) == ["one/study", "three", "two/tof"]
    assert find_scans(tmp_path / "three") == [tmp_path / "three"]
    for path in find_scans(tmp_path):
        assert_same_in_patient(load_scan(path))


def test_copies_of_a_study_are_separate_scans(tmp_path):
    shutil.copytree(write_dicom(tmp_path / "a"), tmp_path / "b")
    assert found(tmp_path) == ["a", "b"]


def test_studies_in_one_flat_folder_are_told_apart(tmp_path):
    for seed in 0, 1:
        write_dicom(tmp_path, dicom_slices(volume(seed=seed), StudyInstanceUID=f"1.{seed}"), f"{seed}-{{}}")
    write_dicom(tmp_path, dicom_slices(StudyInstanceUID="1.0", ImageType=["DERIVED", "MIP"]), "mip{}")
    paths = find_scans(tmp_path)
    assert len(paths) == 2
    for seed, path in enumerate(paths):
        assert_same_in_patient(load_scan(path), volume(seed=seed))


def test_zips_of_dicom_are_scans_and_a_seg_is_not(tmp_path):
    scan = load_scan(write_dicom(tmp_path / "series"))
    save_mask(on_grid_of(scan, voxels(scan) > 9), tmp_path / "cohort" / "mask.dcm", scan=scan)
    shutil.make_archive(tmp_path / "cohort" / "scan", "zip", tmp_path / "series")
    with zipfile.ZipFile(tmp_path / "cohort" / "viewer.zip", "w") as archive:
        archive.writestr("viewer.exe", "MZ")
    assert found(tmp_path / "cohort") == ["scan.zip"]


def test_damaged_input_is_found_so_that_it_can_be_reported(tmp_path):
    for file in write_dicom(tmp_path / "cut").iterdir():
        file.write_bytes(file.read_bytes()[:300])
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04")
    assert ["damaged" in refusal(load_scan, path) for path in find_scans(tmp_path)] == [True, True]
