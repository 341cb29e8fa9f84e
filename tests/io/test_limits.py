"""Small files that claim, or unpack to, far more than there is room for."""

import zipfile

import nibabel
import numpy as np
import psutil
import pytest
from pydicom.uid import DeflatedExplicitVRLittleEndian

from angiolift.io import list_scans, read_scan
from tests.io.builders import dicom_slices, refusal, write_dicom, write_itk

ROOM = 200 << 20


@pytest.fixture
def little_memory():
    """As under `ulimit -v`."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_AS)

    def refusal_under_cap(path):
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + ROOM, limits[1]))
        try:
            return refusal(read_scan, path)
        finally:
            resource.setrlimit(resource.RLIMIT_AS, limits)

    return refusal_under_cap


@pytest.mark.parametrize("name", ["scan.nii.gz", "scan.mgz", "scan.nrrd", "scan.mha"])
def test_a_volume_too_large_for_the_memory_at_hand_is_refused_from_its_header(tmp_path, little_memory, name):
    array = np.zeros((320, 320, 320), np.uint8, order="F")
    if name.endswith(("nrrd", "mha")):
        write_itk(tmp_path / name, array, compress=True)
    else:
        nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), tmp_path / name)
    assert "memory at hand: it needs" in little_memory(tmp_path / name)


def test_what_would_unpack_beyond_the_memory_at_hand_is_refused(tmp_path, little_memory):
    with zipfile.ZipFile(tmp_path / "scan.zip", "w") as archive:
        archive.writestr("scan.nii", "")
        archive.getinfo("scan.nii").file_size = 2 * ROOM
    assert "memory at hand: it needs" in little_memory(tmp_path / "scan.zip")
    slices = dicom_slices(EncapsulatedDocument=bytes(ROOM * 3 // 4))[:1]
    write_dicom(tmp_path / "deflated", slices, syntax=DeflatedExplicitVRLittleEndian)
    assert "memory at hand: it needs" in little_memory(tmp_path / "deflated")


@pytest.mark.parametrize("kept", [132, 400])
@pytest.mark.parametrize(
    "filler", [bytes(8), b"\x09\x00\x10\x00LO\x00\x00", b"\x09\x00\x10\x10OB\0\0\0\0\0\xf0"]
)
def test_dicom_that_goes_on_with_nonsense_is_refused_without_reading_it_all(
    tmp_path, monkeypatch, kept, filler
):
    whole = (write_dicom(tmp_path / "series") / "IM000.dcm").read_bytes()
    start = whole[: kept if kept == 132 else whole.index(b"\x08\x00\x60\x00CS")]
    with zipfile.ZipFile(tmp_path / "scan.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("IM0", start + filler * (1 << 19))
    read, sizes = zipfile.ZipExtFile.read, []
    monkeypatch.setattr(zipfile.ZipExtFile, "read", lambda file, size: sizes.append(size) or read(file, size))
    assert "damaged" in refusal(read_scan, tmp_path / "scan.zip")
    assert "damaged" in list_scans(tmp_path / "scan.zip").scans[0].fault
    assert sum(sizes) < 1 << 20
