import gzip

import numpy as np
import pytest
import SimpleITK as sitk

from angiolift.io import (
    read_scan,
)
from tests.io.builders import assert_same_in_patient, refusal, volume, write_itk

RAS = (
    "space: right-anterior-superior\nspace directions: ({0},0,0) (0,{0},0) (0,0,{0})\nspace origin: ({0},0,0)"
)
RAS_AFFINE = np.array([[0.5, 0, 0, 0.5], [0, 0.5, 0, 0], [0, 0, 0.5, 0], [0, 0, 0, 1]])


def nrrd(path, geometry, *, dimension=3, sizes="7 6 5", encoding="raw", line_end="\n"):
    header = (
        f"NRRD0004\ntype: short\ndimension: {dimension}\nsizes: {sizes}\nendian: big\n"
        f"encoding: {encoding}\n{geometry}\n\n"
    )
    values = volume().T.ravel()
    data = " ".join(map(str, values)).encode() if encoding == "ascii" else values.astype(">i2").tobytes()
    data = gzip.compress(data) if encoding == "gzip" else data
    path.write_bytes(header.replace("\n", line_end).encode() + data)
    return path


@pytest.mark.parametrize("options", [{}, {"encoding": "ascii"}, {"encoding": "gzip"}, {"line_end": "\r\n"}])
def test_nrrd_in_ras_is_placed_as_it_says(tmp_path, options):
    scan = read_scan(nrrd(tmp_path / "scan.nrrd", RAS.format(0.5), **options))
    assert_same_in_patient(scan, affine=RAS_AFFINE)
    assert scan.notes == []


@pytest.mark.parametrize(("unit", "step"), [("mm", 0.5), ("m", 0.0005), ("microns", 500), ("um", 500)])
def test_nrrd_units_become_millimetres(tmp_path, unit, step):
    geometry = RAS.format(step) + f'\nspace units: "{unit}" "{unit}" "{unit}"'
    assert_same_in_patient(read_scan(nrrd(tmp_path / "scan.nrrd", geometry)), affine=RAS_AFFINE)


def test_nrrd_with_no_space_is_noted(tmp_path):
    assert "left and right" in read_scan(nrrd(tmp_path / "scan.nrrd", "spacings: 1 1 1")).notes[0]


def test_a_trailing_axis_is_dropped(tmp_path):
    geometry = RAS.format(0.5).replace("\nspace origin", " none\nkinds: space space space list\nspace origin")
    path = nrrd(tmp_path / "scan.nrrd", geometry, dimension=4, sizes="7 6 5 1")
    assert_same_in_patient(read_scan(path), affine=RAS_AFFINE)
    sitk.WriteImage(sitk.JoinSeries([sitk.ReadImage(write_itk(tmp_path / "scan.mha"))]), tmp_path / "4.mha")
    assert_same_in_patient(read_scan(tmp_path / "4.mha"))


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
@pytest.mark.parametrize(
    ("shape", "is_vector", "cause"),
    [((4, 5, 6, 3), True, "RGB"), ((2, 4, 5, 6), False, "4D"), ((4, 5), False, "2D")],
)
def test_what_is_not_one_grey_volume_is_refused(tmp_path, suffix, shape, is_vector, cause):
    sitk.WriteImage(sitk.GetImageFromArray(volume(shape), is_vector), path := tmp_path / f"scan{suffix}")
    assert cause in refusal(read_scan, path).removeprefix(str(path))


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd"])
def test_cut_data_is_refused(tmp_path, capfd, suffix, compress):
    path = write_itk(tmp_path / f"scan{suffix}", compress=compress)
    assert_same_in_patient(read_scan(path))
    data = next((file for file in tmp_path.iterdir() if file != path), path)
    data.write_bytes(data.read_bytes()[:-40])
    assert "truncated" in refusal(read_scan, path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
@pytest.mark.parametrize(
    ("sizes", "cause"), [(b"999 999 999", "truncated: its header"), (b"9999 9999 999", "too large")]
)
def test_a_false_size_is_refused_from_the_header(tmp_path, suffix, sizes, cause):
    path = write_itk(tmp_path / f"scan{suffix}", compress=True)
    path.write_bytes(path.read_bytes().replace(b" 7 6 5\n", b" " + sizes + b"\n"))
    assert cause in refusal(read_scan, path)


@pytest.mark.parametrize("suffix", [".nhdr", ".mhd"])
def test_a_missing_data_file_is_named(tmp_path, suffix):
    write_itk(tmp_path / f"scan{suffix}").with_suffix(".raw").unlink()
    assert "scan.raw, is missing" in refusal(read_scan, tmp_path / f"scan{suffix}")
