import pickle
import shutil
import zipfile
from pathlib import Path

import pytest

from angiolift.io import (
    find_masks,
    find_scans,
    list_scans,
    read_scan,
    save_mask,
    scan_name,
)
from tests.io.builders import (
    assert_same_in_patient,
    dicom_slices,
    refusal,
    volume,
    write_dicom,
    write_itk,
    write_nifti,
)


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
        assert_same_in_patient(read_scan(path))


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
        assert_same_in_patient(read_scan(path), volume(seed=seed))


def test_zips_of_dicom_are_scans_and_a_seg_is_not(tmp_path):
    scan = read_scan(write_dicom(tmp_path / "series"))
    save_mask(scan.on_grid(scan.voxels > 9), tmp_path / "cohort" / "mask.dcm", scan=scan)
    shutil.make_archive(tmp_path / "cohort" / "scan", "zip", tmp_path / "series")
    with zipfile.ZipFile(tmp_path / "cohort" / "viewer.zip", "w") as archive:
        archive.writestr("viewer.exe", "MZ")
    assert found(tmp_path / "cohort") == ["scan.zip"]


def test_damaged_input_is_found_so_that_it_can_be_reported(tmp_path):
    for file in write_dicom(tmp_path / "cut").iterdir():
        file.write_bytes(file.read_bytes()[:300])
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04")
    assert ["damaged" in refusal(read_scan, path) for path in find_scans(tmp_path)] == [True, True]


def test_every_image_is_listed_or_named(tmp_path):
    for name in "a.mgz", "b.nii.bz2", "folder.nii/c.nii", "in/d.nii", "in/deep/e.nii.gz", "one/f.nii":
        write_nifti(tmp_path / "cohort" / name)
    (tmp_path / "cohort/in/more.zip").write_text("")
    for archive, folder in ("two", "in"), ("f.nii", "one"):
        shutil.make_archive(tmp_path / "cohort" / archive, "zip", tmp_path / "cohort" / folder)
        shutil.rmtree(tmp_path / "cohort" / folder)
    for name in "g.tif", "h.tar.gz", "motion.par", "picture.png":
        (tmp_path / "cohort" / name).write_text("0.1 0.2")
    listing = list_scans(tmp_path / "cohort")
    names = [(scan_name(scan.path), scan.part) for scan in listing.scans]
    assert names == [("a", ""), ("b", ""), ("f", ""), ("c", ""), ("two", "d"), ("two", "deep_e")]
    for scan in listing.scans:
        assert_same_in_patient(pickle.loads(pickle.dumps(scan)).read())
    assert [path.name for path, _ in listing.passed_over] == ["g.tif", "h.tar.gz", "more.zip"]
    assert "holds 2 images" in refusal(read_scan, tmp_path / "cohort" / "two.zip")


def test_bad_links_and_unreadable_folders_do_not_stop_the_search(tmp_path, monkeypatch):
    write_nifti(tmp_path / "good.nii")
    (tmp_path / "lost+found").mkdir()
    for name, target in ("gone", "nowhere"), ("self", "self"), ("self.nii", "self.nii"):
        (tmp_path / name).symlink_to(target)
    iterdir = Path.iterdir

    def guarded(folder):  # Permissions do not bind the superuser.
        if folder.name == "lost+found":
            raise PermissionError(13, "Permission denied", str(folder))
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", guarded)
    listing = list_scans(tmp_path)
    assert [path.name for path, _ in listing.passed_over] == ["gone", "lost+found", "self"]
    good, looping = listing.scans
    assert_same_in_patient(good.read())
    assert "leads nowhere" in refusal(looping.read)
    assert "Permission denied" in refusal(read_scan, find_scans(tmp_path)[1])
    assert find_masks(tmp_path) == [good.path, looping.path]


def test_a_source_knows_the_files_that_it_reads(tmp_path):
    write_nifti(tmp_path / "a.hdr")
    write_itk(tmp_path / "b.mhd")
    write_dicom(tmp_path / "c")
    write_dicom(tmp_path / "c", dicom_slices(SeriesDescription="T1"), "other{}")
    files = [[file.name for file in scan.files] for scan in list_scans(tmp_path).scans]
    assert files == [["a.hdr", "a.img"], ["b.mhd", "b.raw"], [f"IM00{index}.dcm" for index in range(5)]]
