import logging
import shutil
import subprocess
import warnings

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from angiolift.io import (
    list_scans,
    read_label,
    read_scan,
    save_mask,
)
from tests.io.builders import LPS, dicom_slices, enhanced, item, refusal, volume, write_dicom
from tests.io.dicom.seg_reader import marked_points


def write_seg(source, path, convert=lambda array: array > 500):
    scan = read_scan(source)
    save_mask(scan.on_grid(convert(scan.voxels)), path, scan=scan)
    return scan


@pytest.mark.parametrize("frames_a_file", [1, 3, 5])
def test_each_frame_refers_to_the_source_frame_at_its_position(tmp_path, frames_a_file):
    slices = dicom_slices()[::-1]
    groups = [slices[start : start + frames_a_file] for start in range(0, 5, frames_a_file)]
    files = slices if frames_a_file == 1 else [enhanced(group) for group in groups]
    write_seg(write_dicom(tmp_path / "series", files), tmp_path / "mask.dcm")

    seg = pydicom.dcmread(tmp_path / "mask.dcm")
    sources = {file.SOPInstanceUID: group for file, group in zip(files, groups, strict=True)}
    (series,) = seg.ReferencedSeriesSequence
    assert series.SeriesInstanceUID == files[0].SeriesInstanceUID != seg.SeriesInstanceUID
    assert sorted(one.ReferencedSOPInstanceUID for one in series.ReferencedInstanceSequence) == sorted(
        sources
    )
    assert (seg.StudyInstanceUID, seg.FrameOfReferenceUID) == (files[0].StudyInstanceUID, "1.2.4")
    assert seg.NumberOfFrames == 5
    for frame in seg.PerFrameFunctionalGroupsSequence:
        reference = frame.DerivationImageSequence[0].SourceImageSequence[0]
        source = sources[reference.ReferencedSOPInstanceUID][reference.get("ReferencedFrameNumber", 1) - 1]
        assert reference.ReferencedSOPClassUID == files[0].SOPClassUID
        position = frame.PlanePositionSequence[0].ImagePositionPatient
        np.testing.assert_allclose(position, source.ImagePositionPatient, atol=1e-4)


def test_the_segment_is_a_blood_vessel_and_the_spacing_is_true(tmp_path):
    write_seg(write_dicom(tmp_path / "series", dicom_slices(SpacingBetweenSlices=3)), tmp_path / "mask.dcm")
    seg = highdicom.seg.segread(tmp_path / "mask.dcm")
    assert seg.get_segment_description(1).segmented_property_type == pydicom.sr.codes.SCT.BloodVessel
    read = seg.get_volume(combine_segments=True)
    mask = nibabel.Nifti1Image(read.array, LPS @ read.affine)
    np.testing.assert_array_equal(read_label(mask, read_scan(tmp_path / "series")).voxels, volume() > 500)


def test_an_empty_mask_and_probabilities_read_back(tmp_path):
    source = write_dicom(tmp_path / "series")
    scan = write_seg(source, tmp_path / "empty.dcm", lambda array: array < 0)
    assert not read_label(tmp_path / "empty.dcm", scan).voxels.any()
    write_seg(source, tmp_path / "soft.dcm", lambda array: (array / 1000).astype(np.float32))
    stored = pydicom.dcmread(tmp_path / "soft.dcm").pixel_array.T
    np.testing.assert_allclose(stored / 255, volume() / 1000, atol=0.002)
    np.testing.assert_array_equal(read_label(tmp_path / "soft.dcm", scan).voxels, volume() >= 500)


def test_slices_of_less_than_a_byte_are_packed(tmp_path):
    source = write_dicom(tmp_path / "series", dicom_slices(volume((2, 3, 4))))
    write_seg(source, tmp_path / "mask.dcm")
    np.testing.assert_array_equal(
        pydicom.dcmread(tmp_path / "mask.dcm").pixel_array.T, volume((2, 3, 4)) > 500
    )
    np.testing.assert_array_equal(read_label(tmp_path / "mask.dcm").voxels, volume((2, 3, 4)) > 500)


def test_a_seg_is_never_taken_for_a_scan(tmp_path):
    write_seg(write_dicom(tmp_path), tmp_path / "mask.dcm")
    np.testing.assert_array_equal(read_scan(tmp_path).voxels, volume())
    assert "a mask, not a scan" in refusal(read_scan, tmp_path / "mask.dcm")


def test_patient_tags_reach_the_seg_and_nothing_else(tmp_path, caplog, capfd):
    tags = {
        "PatientName": "SECRET Müller",
        "PatientID": "SECRET" * 12,
        "PatientSex": "secret",
        "PatientBirthDate": "1961-04-12",
        "StudyDate": "1961.13.45",
        "StudyTime": "secret",
        "StudyInstanceUID": "1.2.01961",
    }
    with warnings.catch_warnings(action="ignore"):
        source = write_dicom(tmp_path / "series", dicom_slices(SpecificCharacterSet="ISO_IR 100", **tags))
        write_dicom(source, dicom_slices(SeriesDescription="scout", **tags), "scout{}")
    caplog.clear()
    with caplog.at_level(logging.DEBUG), warnings.catch_warnings(record=True, action="always") as caught:
        scan = write_seg(source, tmp_path / "mask.dcm")
        said = [list_scans(source), scan, scan.stack, scan.header, refusal(read_scan, source, series=7)]
    said += [caplog.text, capfd.readouterr(), [str(warning.message) for warning in caught]]
    text = " ".join(map(str, said)).replace(str(tmp_path), "").lower()
    assert "secret" not in text and "1961" not in text

    seg = pydicom.dcmread(tmp_path / "mask.dcm")
    with warnings.catch_warnings(action="ignore"):
        assert {keyword: str(seg.get(keyword)) for keyword in tags} == tags


def test_a_real_series_reads_back_to_the_same_voxels_at_the_same_place(real_data, tmp_path):
    folder = real_data / "tof" / "dicom"
    write_seg(folder, tmp_path / "mask.dcm", lambda array: array > 400)

    source = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    axes = np.reshape(source.GetDirection(), (3, 3)) * source.GetSpacing()
    indices = (marked_points(tmp_path / "mask.dcm") * (-1, -1, 1) - source.GetOrigin()) @ np.linalg.inv(
        axes
    ).T
    np.testing.assert_allclose(indices, indices.round(), atol=0.01)
    expected = np.argwhere(sitk.GetArrayFromImage(source).T > 400)
    assert len(expected) > 1000
    np.testing.assert_array_equal(np.unique(indices.round().astype(int), axis=0), expected)


# What the standard requires of every source, and Philips's empty sequences.
PHILIPS = {
    **dict.fromkeys(["PatientName", "PatientID", "StudyID"], "1"),
    "ProcedureCodeSequence": [],
    "ReferencedStudySequence": [],
    "ReferencedPatientSequence": [item()],
    "ReasonForPerformedProcedureCodeSequence": [
        item(CodeValue="", CodingSchemeDesignator="DCM", CodeMeaning="")
    ],
    "StudyDescription": "head",
    "PatientAge": "0Y",
}
MASKS = {
    "vessels": lambda array: array > 500,
    "probabilities": lambda array: (array / 1000).astype(np.float32),
    "arteries": lambda array: np.array([0, 1, 5, 7, 99, 100], np.uint8)[array % 6],
}


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
def test_empty_sequences_of_the_source_are_left_out(tmp_path):
    write_seg(write_dicom(tmp_path / "series", dicom_slices(**PHILIPS)), tmp_path / "mask.dcm")
    seg = pydicom.dcmread(tmp_path / "mask.dcm")
    assert [keyword for keyword in PHILIPS if keyword in seg and keyword.endswith("Sequence")] == []
    assert (seg.StudyDescription, seg.AccessionNumber) == ("head", "")


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="needs dciodvfy, from dicom3tools")
@pytest.mark.parametrize("source", ["classic", "enhanced", "without UIDs"])
@pytest.mark.parametrize("mask", MASKS)
def test_the_standards_validator_finds_no_error(tmp_path, mask, source):
    slices = dicom_slices(**PHILIPS)
    if source == "without UIDs":
        for one in slices:
            del one.SeriesInstanceUID, one.StudyInstanceUID, one.FrameOfReferenceUID
    folder = write_dicom(tmp_path / "series", [enhanced(slices)] if source == "enhanced" else slices)
    write_seg(folder, tmp_path / "mask.dcm", MASKS[mask])
    said = subprocess.run(["dciodvfy", tmp_path / "mask.dcm"], capture_output=True, text=True).stderr
    assert "Segmentation" in said and [line for line in said.splitlines() if "Error" in line] == []
