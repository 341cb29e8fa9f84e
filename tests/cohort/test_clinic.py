"""A clinic's export, with several series for each patient, goes to masks and a report in one command."""

import numpy as np
import pytest
from nibabel import Nifti1Image
from pydicom.uid import generate_uid

import angiolift
from angiolift.io import read_label
from tests.cohort.scans import command, phantom, read_table, stored
from tests.io.builders import dicom_slices, enhanced, volume, write_dicom

TOF = {"MRAcquisitionType": "3D", "AngioFlag": "Y", "ScanningSequence": "GR"}
# By name: the series' description, and the seed of its phantom.
EXPECTED = {
    "ge_series-3": ("3D TOF Head", 0),
    "ge_series-8": ("3D TOF Neck", 1),
    "philips": ("s3DI_MC", 1),
    "siemens": ("TOF_3D_multi-slab", 0),
}


def study(patient, series):
    """The slices of each (number, description, seed or None, tags); without a seed, it is no angiogram."""
    own = {"StudyInstanceUID": generate_uid(), "PatientID": f"ID-{patient}", "PatientName": f"Doe^{patient}"}
    for number, description, seed, tags in series:
        voxels = volume((20, 20, 12)) if seed is None else stored(seed)
        yield dicom_slices(
            voxels,
            phantom(seed or 0).affine,
            SeriesNumber=number,
            SeriesDescription=description,
            **own | tags,
        )


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    flat, solid = {"MRAcquisitionType": "2D"}, {"MRAcquisitionType": "3D", "AngioFlag": "N"}
    mip = TOF | {"ImageType": ["DERIVED", "SECONDARY", "MIP"]}
    reformat = TOF | {"ImageType": ["DERIVED", "SECONDARY", "REFORMATTED"]}
    siemens = [
        *((1, "localizer", None, flat), (2, "t2_flair_tra", None, flat), (3, "t1_mprage", None, solid)),
        *((5, "TOF_3D_multi-slab", 0, TOF), (6, "TOF_3D_multi-slab_MIP_COR", None, mip)),
    ]
    for index, slices in enumerate(study("A", siemens)):  # a folder for each series
        write_dicom(folder / "siemens" / str(index), slices)
    philips = [(201, "s3DI_MC", 1, TOF), (301, "3D FLAIR", None, solid)]
    write_dicom(folder / "philips", map(enhanced, study("B", philips)), name="IM_{:04}")
    ge = [(2, "Ax T2", None, flat), (3, "3D TOF Head", 0, TOF), (8, "3D TOF Neck", 1, TOF)]
    ge.append((300, "3D TOF Head COR", None, reformat))
    write_dicom(folder / "ge", [one for slices in study("C", ge) for one in slices], name="Z{}")
    return folder


@pytest.fixture(scope="module")
def masks():
    """Of the two phantoms, as clean files."""
    return [angiolift.segment(Nifti1Image(stored(seed), phantom(seed).affine)) for seed in (0, 1)]


def assert_each_angiogram_is_read(rows, mask_path, masks):
    assert [row["name"] for row in rows] == list(EXPECTED)
    for row in rows:
        description, seed = EXPECTED[row["name"]]
        assert description in row["series"]
        expected = read_label(masks[seed])
        assert np.array_equal(read_label(mask_path(row["name"]), expected).voxels, expected.voxels)


def test_each_angiogram_becomes_a_seg_and_is_measured(clinic, masks, tmp_path):
    out = tmp_path / "masks"
    command("segment", clinic, "--output", out, "--format", "dcm")
    assert_each_angiogram_is_read(read_table(out / "masks.csv"), lambda name: out / f"{name}.dcm", masks)
    command("measure", out, "--scan", clinic, "--output", tmp_path / "measures")
    for row in read_table(tmp_path / "measures" / "cohort.csv"):
        voxels = np.count_nonzero(masks[EXPECTED[row["name"]][1]].dataobj)
        assert float(row["volume_mm3"]) == pytest.approx(voxels * 0.8**3, rel=1e-3)


def test_the_report_has_each_angiogram_and_no_patients_details(clinic, masks, tmp_path, capsys):
    command("report", clinic, "--output", tmp_path)
    rows = read_table(tmp_path / "cohort.csv")
    assert_each_angiogram_is_read(rows, lambda name: tmp_path / "masks" / f"{name}.nii.gz", masks)
    command("report", clinic, "--output", tmp_path, "--masks", tmp_path / "masks")
    said = "".join(capsys.readouterr())
    assert "0 done, 4 skipped" in said
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()) + said.encode()
    assert b"Doe^" not in kept
    assert b"ID-A" not in kept


def test_series_takes_text(clinic, tmp_path):
    with pytest.raises(SystemExit, match="1 done, 0 skipped, 2 failed"):
        command("segment", clinic, "--output", tmp_path, "--series", "tof neck")
    ge, philips, _ = read_table(tmp_path / "masks.csv")
    assert "3D TOF Neck" in ge["series"]
    assert "s3DI_MC" in philips["cause"]


def test_a_single_output_asks_which_angiogram(clinic, tmp_path):
    with pytest.raises(SystemExit, match=r"(?s)--series.*3D TOF Head.*3D TOF Neck"):
        command("segment", clinic / "ge", "--output", tmp_path / "mask.nii.gz")
