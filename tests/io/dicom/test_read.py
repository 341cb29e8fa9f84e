import pickle
import shutil

import numpy as np
import pydicom
import pytest
from pydicom import uid

from angiolift.io import (
    read_scan,
)
from tests.io.builders import (
    assert_same_in_patient,
    dicom_slices,
    enhanced,
    item,
    refusal,
    volume,
    write_dicom,
)


@pytest.fixture
def export(tmp_path):
    """A disc from a PACS: no suffixes, names against the slice order, and much else."""
    folder = tmp_path / "disc"
    slices = dicom_slices()
    write_dicom(folder / "DICOM" / "S1", [slices[index] for index in (3, 0, 4, 2, 1)], "I{}")
    write_dicom(
        folder, [item(SOPClassUID=uid.MediaStorageDirectoryStorage, SOPInstanceUID="1.5")], "DICOMDIR"
    )
    for name, content in (
        ("viewer.exe", b"MZ" * 200),
        ("LOCK", b""),
        ("DICOM/S1/x.bin", b"\x08\x00\x01\x00" * 9),
    ):
        (folder / name).write_bytes(content)
    shutil.copy(folder / "DICOM/S1/I0", folder / "DICOM/S1/._I0")
    shutil.make_archive(tmp_path / "disc", "zip", folder)
    return folder


@pytest.mark.parametrize("given", ["disc", "disc/DICOMDIR", "disc/DICOM/S1/I2", "disc.zip"])
def test_an_export_is_read_however_it_is_pointed_at(export, given):
    scan = read_scan(export.parent / given)
    assert (scan.modality, scan.notes) == ("MR", [])
    assert_same_in_patient(pickle.loads(pickle.dumps(scan)))


@pytest.mark.parametrize("multi_frame", [False, True])
@pytest.mark.parametrize(
    "syntax",
    [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, uid.JPEGLSLossless],
)
def test_each_slices_own_rescale_applies_in_any_encoding(tmp_path, syntax, multi_frame):
    array = volume((40, 32, 5)) - 300
    slices = dicom_slices(array, RescaleIntercept=-10)
    for index, one in enumerate(slices):
        one.RescaleSlope = index + 0.5
    files = [enhanced(slices)] if multi_frame else slices
    write_dicom(tmp_path, files, syntax=uid.ExplicitVRLittleEndian if syntax.is_compressed else syntax)
    if syntax.is_compressed:
        for one in files:
            one.compress(syntax)
        write_dicom(tmp_path, files)
    assert_same_in_patient(read_scan(tmp_path), array * (np.arange(5) + 0.5) - 10)


def test_old_files_with_no_preamble_are_read(tmp_path):
    for index, one in enumerate(dicom_slices()):
        one.save_as(tmp_path / f"1.2.{index}", implicit_vr=True, little_endian=True)
    assert_same_in_patient(read_scan(tmp_path))
    assert_same_in_patient(read_scan(tmp_path / "1.2.3"))


def test_a_volume_in_several_enhanced_files_is_joined(tmp_path):
    slices = dicom_slices()
    assert_same_in_patient(read_scan(write_dicom(tmp_path, [enhanced(slices[3:]), enhanced(slices[:3])])))


def test_one_slice_does_not_stand_for_half_a_series(tmp_path):
    slices = dicom_slices()
    write_dicom(tmp_path / "000", slices[:3])
    write_dicom(tmp_path / "001", slices[3:])
    assert "goes on in" in refusal(read_scan, tmp_path / "000" / "IM001.dcm")
    assert_same_in_patient(read_scan(tmp_path))


def test_signs_of_lost_end_slices_are_noted(tmp_path):
    slices = dicom_slices(ImagesInAcquisition=5)
    assert "starts at image number 2" in read_scan(write_dicom(tmp_path / "a", slices[1:])).notes[0]
    assert "4 of 5" in read_scan(write_dicom(tmp_path / "b", slices[:-1])).notes[0]
    (write_dicom(tmp_path / "c") / "IM004.dcm").write_bytes(b"")
    assert "IM004.dcm" in read_scan(tmp_path / "c").notes[0]


@pytest.mark.parametrize("compress", [False, True])
def test_a_last_slice_cut_anywhere_is_refused(tmp_path, capfd, compress):
    last = write_dicom(tmp_path) / "IM004.dcm"
    if compress:
        dataset = pydicom.dcmread(last)
        dataset.compress(uid.RLELossless)
        dataset.save_as(last)
    whole = last.read_bytes()
    for length in range(132, len(whole) - 8, 11):
        last.write_bytes(whole[:length])
        assert refusal(read_scan, tmp_path).startswith(f"{last}: truncated"), length
    assert capfd.readouterr() == ("", "")


def test_a_false_size_is_refused(tmp_path):
    assert "truncated" in refusal(read_scan, write_dicom(tmp_path, dicom_slices(Rows=20000, Columns=20000)))
    assert "too large" in refusal(read_scan, write_dicom(tmp_path, dicom_slices(Rows=30000, Columns=30000)))


def test_a_folder_with_no_dicom_is_refused(tmp_path):
    assert "holds no DICOM images" in refusal(read_scan, tmp_path)
