"""Write a mask as a DICOM Segmentation that refers to its source series."""

from pathlib import Path

import highdicom
import numpy as np
from nibabel.nifti1 import Nifti1Image
from pydicom.dataset import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import MRImageStorage, generate_uid
from pydicom.valuerep import format_number_as_ds

from angiolift import __version__
from angiolift.io.align import align_to
from angiolift.io.dicom.export import copy_of
from angiolift.io.dicom.privacy import libraries_silenced
from angiolift.io.dicom.series import Frame
from angiolift.io.dicom.stack import Stack
from angiolift.io.image import LPS_TO_RAS, from_affine, vessel_voxels

_BLOOD_VESSEL = Code("59820001", "SCT", "Blood vessel")
_ANATOMICAL_STRUCTURE = Code("91723000", "SCT", "Anatomical Structure")
_ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
_SERIES_NUMBER = 9000  # After the scanner's own series.
_IDENTITY_TAGS = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


def write_seg(mask: Nifti1Image, stack: Stack, path: Path) -> None:
    """One frame for each source slice, empty or not. A float image is written as probabilities."""
    frames = align_to(mask, from_affine(np.broadcast_to(np.uint8(0), stack.shape), stack.affine)).T
    is_probability = frames.dtype.kind == "f"
    header = stack.frames[0].instance.header
    with libraries_silenced():
        seg = highdicom.seg.Segmentation(
            source_images=_stand_ins(stack),
            pixel_array=frames if is_probability else vessel_voxels(frames).view(np.uint8),
            segmentation_type="FRACTIONAL" if is_probability else "BINARY",
            segment_descriptions=[_vessel_segment()],
            series_instance_uid=generate_uid(),
            series_number=_SERIES_NUMBER,
            series_description="angiolift vessels",
            sop_instance_uid=generate_uid(),
            instance_number=1,
            manufacturer="angiolift",
            manufacturer_model_name="angiolift",
            software_versions=__version__,
            device_serial_number="0",
            content_label="VESSELS",
            omit_empty_frames=False,
            specific_character_set="ISO_IR 192",
        )
        seg.ContentCreatorName = None  # Readers of the older standard expect it, even empty.
        _refer_to_sources(seg, stack)
        patient = copy_of(header)
        patient.add_new("SOPClassUID", "UI", MRImageStorage)  # highdicom knows no vendor's own class.
        seg.copy_patient_and_study_information(patient)
        seg.save_as(path)


def _vessel_segment() -> highdicom.seg.SegmentDescription:
    return highdicom.seg.SegmentDescription(
        segment_number=1,
        segment_label="Blood vessels",
        segmented_property_category=_ANATOMICAL_STRUCTURE,
        segmented_property_type=_BLOOD_VESSEL,
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            name="angiolift", family=_ARTIFICIAL_INTELLIGENCE, version=__version__
        ),
        display_color=highdicom.color.CIELabColor.from_rgb(216, 60, 50),
    )


def _stand_ins(stack: Stack) -> list[Dataset]:
    """A plain slice for each frame, whose UID is its place in the stack.

    highdicom refuses many real sources: anonymised ones, cosines that differ in the last digit,
    enhanced files with an orientation for each frame. It also trusts their stated slice spacing.
    """
    header = stack.frames[0].instance.header
    affine = LPS_TO_RAS @ stack.affine
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    shared = Dataset()
    for keyword in _IDENTITY_TAGS:
        setattr(shared, keyword, None)
    shared.SOPClassUID, shared.Modality = MRImageStorage, "MR"
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"):
        setattr(shared, keyword, header.get(keyword) or generate_uid())
    shared.LossyImageCompression = header.get("LossyImageCompression") or "00"
    shared.Columns, shared.Rows = stack.shape[:2]
    shared.PixelSpacing = _decimals(spacing[1::-1])
    shared.SliceThickness = shared.SpacingBetweenSlices = _decimals(spacing)[2]
    shared.ImageOrientationPatient = _decimals((affine[:3, :2] / spacing[:2]).T.ravel())

    slices = [copy_of(shared) for _ in stack.frames]
    for place, stand_in in enumerate(slices):
        stand_in.SOPInstanceUID = str(place)
        stand_in.ImagePositionPatient = _decimals(affine[:3, 3] + place * affine[:3, 2])
    return slices


def _refer_to_sources(seg: Dataset, stack: Stack) -> None:
    """Turn each reference to a stand-in into one to the real file and frame."""
    for groups in seg.PerFrameFunctionalGroupsSequence:
        reference = groups.DerivationImageSequence[0].SourceImageSequence[0]
        frame = stack.frames[int(reference.ReferencedSOPInstanceUID)]
        reference.update(_reference(frame))
        if "PerFrameFunctionalGroupsSequence" in frame.instance.header:
            reference.ReferencedFrameNumber = frame.index + 1
    one_frame_a_file = {frame.instance: frame for frame in stack.frames}.values()
    seg.SourceImageSequence = [_reference(frame) for frame in one_frame_a_file]
    seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence = seg.SourceImageSequence


def _reference(frame: Frame) -> Dataset:
    reference = Dataset()
    reference.ReferencedSOPClassUID = frame.instance.header.get("SOPClassUID")
    reference.ReferencedSOPInstanceUID = frame.instance.header.get("SOPInstanceUID")
    return reference


def _decimals(numbers: np.ndarray) -> list[str]:
    return [format_number_as_ds(round(float(number), 10)) for number in numbers]
