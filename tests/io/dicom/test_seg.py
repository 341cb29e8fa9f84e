import logging
import warnings

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from angiolift.io import align_to, find_scans, load_mask, load_scan, on_grid_of, save_mask, voxels
from tests.io.builders import LPS, dicom_slices, enhanced, refusal, volume, write_dicom
from tests.io.dicom.seg_reader import marked_points


def write_seg(source, path, convert=lambda array: array > 500):
    scan = load_scan(source)
    save_mask(on_grid_of(scan, convert(voxels(scan))), path, scan=scan)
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
    np.testing.assert_array_equal(align_to(mask, load_scan(tmp_path / "series")), volume() > 500)


def test_an_empty_mask_and_probabilities_read_back(tmp_path):
    source = write_dicom(tmp_path / "series")
    scan = write_seg(source, tmp_path / "empty.dcm", lambda array: array < 0)
    assert not align_to(load_mask(tmp_path / "empty.dcm"), scan).any()
    write_seg(source, tmp_path / "soft.dcm", lambda array: (array / 1000).astype(np.float32))
    np.testing.assert_allclose(align_to(load_mask(tmp_path / "soft.dcm"), scan), volume() / 1000, atol=0.002)


def test_slices_too_small_to_pack_are_refused(tmp_path):
    source = write_dicom(tmp_path / "series", dicom_slices(volume((2, 3, 4))))
    assert "under 8 pixels" in refusal(write_seg, source, tmp_path / "mask.dcm")


def test_a_seg_is_never_taken_for_a_scan(tmp_path):
    write_seg(write_dicom(tmp_path), tmp_path / "mask.dcm")
    np.testing.assert_array_equal(voxels(load_scan(tmp_path)), volume())
    assert "a mask, not a scan" in refusal(load_scan, tmp_path / "mask.dcm")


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
        said = [find_scans(source), scan.extra, scan.header, refusal(load_scan, source, series=7)]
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
