import gzip
import tracemalloc

import nibabel
import numpy as np
import pytest

from angiolift.io import (
    read_scan,
)
from tests.io.builders import assert_same_in_patient, oblique, refusal, volume, write_nifti


def with_header(path, **fields):
    """Rewrite fields of a .nii, and zip it if `path` says so."""
    content = write_nifti(path.with_name("plain.nii")).read_bytes()
    header = nibabel.Nifti1Header(content[:348])
    for name, value in fields.items():
        header[name] = value
    content = header.binaryblock + content[348:]
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nibabel.Nifti1Image, "scan.nii"),
        (nibabel.Nifti2Image, "scan.nii.gz"),
        (nibabel.Nifti1Pair, "SCAN.IMG"),
        (nibabel.Nifti2Pair, "scan.hdr.gz"),
    ],
)
def test_every_kind_and_byte_order_is_read(tmp_path, kind, name, order):
    header = kind.header_class(endianness=order)
    header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"moves the data along"))
    kind(volume()[..., None], oblique(), header, dtype=np.int16).to_filename(tmp_path / name)
    scan = read_scan(tmp_path / name)
    assert scan.voxels.dtype == np.int16 and scan.notes == []
    assert_same_in_patient(scan)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_the_stored_type_is_kept(tmp_path, dtype):
    array = (volume() % 100).astype(dtype)
    np.testing.assert_array_equal(
        read_scan(write_nifti(tmp_path / "a.nii", array)).voxels, array, strict=True
    )


def test_slope_and_intercept_apply(tmp_path):
    scan = read_scan(with_header(tmp_path / "scan.nii", scl_slope=0.5, scl_inter=-8))
    assert_same_in_patient(scan, volume() * 0.5 - 8)


@pytest.mark.parametrize(("unit", "per_mm"), [("meter", 1e-3), ("micron", 1e3), ("unknown", 1)])
def test_the_affine_is_in_millimetres_whatever_the_unit(tmp_path, unit, per_mm):
    image = nibabel.Nifti1Image(volume(), np.diag([per_mm] * 3 + [1]) @ oblique())
    image.header.set_xyzt_units(unit, "sec")
    image.to_filename(tmp_path / "scan.nii")
    np.testing.assert_allclose(read_scan(tmp_path / "scan.nii").affine, oblique(), atol=1e-4)


def test_an_unknown_orientation_is_noted(tmp_path):
    nibabel.AnalyzeImage(volume(), np.eye(4)).to_filename(tmp_path / "old.hdr")
    for path in tmp_path / "old.hdr", with_header(tmp_path / "scan.nii", qform_code=0, sform_code=0):
        scan = read_scan(path)
        assert "left and right" in scan.notes[0] and not scan.is_oriented
        assert_same_in_patient(scan, affine=nibabel.load(path).affine)


@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz"])
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dim": [3, 1000, 1000, 1000, 1, 1, 1, 1]}, "truncated"),
        ({"dim": [3, 2048, 2048, 513, 1, 1, 1, 1]}, "too large"),
        ({"dim": [3, 7, -6, 5, 1, 1, 1, 1]}, "empty"),
        ({"vox_offset": 1e9}, "truncated"),
        ({"srow_x": 0}, "singular"),
        ({"srow_x": np.nan}, "not finite"),
        ({"xyzt_units": 1}, "unit"),
    ],
)
def test_a_wrong_header_is_refused_without_allocating_its_claim(tmp_path, name, fields, cause):
    path = with_header(tmp_path / name, **fields)
    tracemalloc.start()
    message = refusal(read_scan, path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cause in message.removeprefix(str(path)) and peak < 10e6


def test_a_cut_or_corrupt_gzip_is_refused(tmp_path):
    whole = gzip.compress(write_nifti(tmp_path / "scan.nii").read_bytes(), 0)
    one_wrong_voxel = whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]
    for content in whole[:-100], one_wrong_voxel:
        (tmp_path / "scan.nii.gz").write_bytes(content)
        assert "damaged" in refusal(read_scan, tmp_path / "scan.nii.gz")


def test_a_file_unpacked_but_not_renamed_is_read(tmp_path):
    assert_same_in_patient(read_scan(write_nifti(tmp_path / "scan.nii").rename(tmp_path / "scan.nii.gz")))


def test_half_a_pair_is_refused(tmp_path):
    write_nifti(tmp_path / "scan.hdr").with_suffix(".img").unlink()
    assert "scan.img, is missing" in refusal(read_scan, tmp_path / "scan.hdr")
