"""Write a mask as a DICOM Segmentation that refers to its source series."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import highdicom
import numpy as np
from nibabel.affines import voxel_sizes
from pydicom.config import RAISE
from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import MRImageStorage, generate_uid
from pydicom.valuerep import format_number_as_ds, validate_value

from angiolift import __version__
from angiolift.artery_values import Artery
from angiolift.io.codes import ANATOMICAL_STRUCTURE, BLOOD_VESSEL, SIDES, VESSEL_COLOUR, Term, term_for
from angiolift.io.dicom.origin import SliceReference, Stack, copy_of
from angiolift.io.dicom.privacy import libraries_silenced
from angiolift.io.geometry import LPS_TO_RAS

_ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
_SERIES_NUMBER = 9000  # After the scanner's own series.
_FULL_SCALE = 255
_IDENTITY_TAGS = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)


def write_seg(
    mask: np.ndarray, affine: np.ndarray, stack: Stack, arteries: Sequence[Artery], path: Path
) -> None:
    """One segment for each of `arteries`, or else one for all vessels. Floats are written as probabilities.

    The first segment has a frame for every slice, so that the file alone tells the scan's grid. highdicom
    can only keep or drop all empty frames, and so it is given one slice, and the frames are added here.
    """
    slices, affine = mask.T, LPS_TO_RAS @ affine
    is_probability = mask.dtype.kind == "f"
    frames = [(1, index) for index in range(len(slices))]
    if arteries:
        held = [set(np.unique(image[image != 0]).tolist()) for image in slices]
        for segment, artery in enumerate(arteries[1:], 2):
            frames += [(segment, index) for index, values in enumerate(held) if artery.value in values]
        pixels = np.stack([slices[index] == arteries[segment - 1].value for segment, index in frames])
    else:
        pixels = np.rint(slices * _FULL_SCALE).astype(np.uint8) if is_probability else slices != 0

    with libraries_silenced():
        seg = _one_slice_seg(slices.shape[1:], affine, stack.header, arteries, is_probability)
        _copy_patient_and_study(seg, stack.header)
        _set_frames(seg, frames, affine, stack.slices)
        packed = (pixels if is_probability else np.packbits(pixels, bitorder="little")).tobytes()
        seg.PixelData = packed + bytes(len(packed) % 2)
        seg.save_as(path)


def _one_slice_seg(
    size: tuple[int, ...],
    affine: np.ndarray,
    header: Dataset,
    arteries: Sequence[Artery],
    is_probability: bool,
) -> highdicom.seg.Segmentation:
    segments = [_segment(number, artery) for number, artery in enumerate(arteries or [None], 1)]
    seg = highdicom.seg.Segmentation(
        source_images=[_stand_in(size, affine, header)],
        pixel_array=np.zeros((1, *size), np.uint8),
        segmentation_type="FRACTIONAL" if is_probability else "BINARY",
        max_fractional_value=_FULL_SCALE,
        segment_descriptions=segments,
        series_instance_uid=generate_uid(),
        series_number=_SERIES_NUMBER,
        series_description="angiolift arteries" if arteries else "angiolift vessels",
        sop_instance_uid=generate_uid(),
        instance_number=1,
        manufacturer="angiolift",
        manufacturer_model_name="angiolift",
        software_versions=__version__,
        device_serial_number="0",
        content_label="ARTERIES" if arteries else "VESSELS",
        omit_empty_frames=False,
    )
    seg.SpecificCharacterSet = "ISO_IR 192"
    seg.ContentCreatorName = None  # Readers of the older standard expect it, even empty.
    return seg


def _segment(number: int, artery: Artery | None) -> highdicom.seg.SegmentDescription:
    segment = highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=artery.title if artery else "Blood vessels",
        segmented_property_category=_code(ANATOMICAL_STRUCTURE),
        segmented_property_type=_code(term_for(artery) if artery else BLOOD_VESSEL),
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            name="angiolift", family=_ARTIFICIAL_INTELLIGENCE, version=__version__
        ),
        display_color=highdicom.color.CIELabColor.from_rgb(*(artery.colour if artery else VESSEL_COLOUR)),
    )
    if artery and artery.side:
        side = highdicom.sr.CodedConcept.from_code(_code(SIDES[artery.side]))
        segment.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [side]
    return segment


def _code(term: Term) -> Code:
    return Code(term.value, "SCT", term.meaning)


def _stand_in(size: tuple[int, ...], affine: np.ndarray, header: Dataset) -> Dataset:
    """A plain first slice.

    highdicom refuses many real sources: anonymised ones, cosines that differ in the last digit,
    enhanced files with an orientation for each frame. It also trusts their stated slice spacing.
    """
    spacing = voxel_sizes(affine)
    image = _item(
        **dict.fromkeys(_IDENTITY_TAGS), SOPClassUID=MRImageStorage, SOPInstanceUID="1", Modality="MR"
    )
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"):
        setattr(image, keyword, header.get(keyword) or generate_uid())
    image.LossyImageCompression = header.get("LossyImageCompression") or "00"
    image.Rows, image.Columns = size
    image.PixelSpacing = _decimals(spacing[1::-1])
    image.SliceThickness = image.SpacingBetweenSlices = _decimals(spacing)[2]
    image.ImageOrientationPatient = _decimals((affine[:3, :2] / spacing[:2]).T.ravel())
    image.ImagePositionPatient = _decimals(affine[:3, 3])
    return image


def _set_frames(
    seg: Dataset, frames: Sequence[tuple[int, int]], affine: np.ndarray, sources: Sequence[SliceReference]
) -> None:
    """Describe each frame, given as its segment and slice, and refer to the real files if they have UIDs."""
    can_refer = all(source.series and source.sop_class and source.uid for source in sources)
    template = seg.PerFrameFunctionalGroupsSequence[0].DerivationImageSequence[0]
    purpose = template.SourceImageSequence[0].PurposeOfReferenceCodeSequence
    of_slice = []
    for index, source in enumerate(sources):
        position = _item(ImagePositionPatient=_decimals(affine[:3, 3] + index * affine[:3, 2]))
        image = _reference(source, PurposeOfReferenceCodeSequence=purpose, SpatialLocationsPreserved="YES")
        if source.frame_number:
            image.ReferencedFrameNumber = source.frame_number
        derivation = _item(
            DerivationCodeSequence=template.DerivationCodeSequence, SourceImageSequence=[image]
        )
        of_slice.append(
            {"PlanePositionSequence": [position], "DerivationImageSequence": [derivation] * can_refer}
        )
    seg.SharedFunctionalGroupsSequence[0].pop("SegmentIdentificationSequence", None)
    seg.NumberOfFrames = len(frames)
    seg.PerFrameFunctionalGroupsSequence = [
        _item(
            FrameContentSequence=[_item(DimensionIndexValues=[segment, index + 1])],
            SegmentIdentificationSequence=[_item(ReferencedSegmentNumber=segment)],
            **of_slice[index],
        )
        for segment, index in frames
    ]
    if can_refer:
        _list_sources(seg, sources)
    else:
        del seg.SourceImageSequence, seg.ReferencedSeriesSequence


def _list_sources(seg: Dataset, sources: Sequence[SliceReference]) -> None:
    by_series = defaultdict(list)
    for source in {source.uid: source for source in sources}.values():
        by_series[source.series].append(_reference(source))
    seg.SourceImageSequence = [reference for references in by_series.values() for reference in references]
    seg.ReferencedSeriesSequence = [
        _item(SeriesInstanceUID=series, ReferencedInstanceSequence=references)
        for series, references in by_series.items()
    ]


def _copy_patient_and_study(seg: highdicom.seg.Segmentation, header: Dataset) -> None:
    """Without what would make the SEG invalid, such as Philips's empty sequences or an age of "0Y"."""
    patient = copy_of(header)
    patient.add_new("SOPClassUID", "UI", MRImageStorage)  # highdicom knows no vendor's own class.
    patient.add_new("SOPInstanceUID", "UI", "1")
    own = copy_of(seg)
    seg.copy_patient_and_study_information(patient)
    for element in list(seg):
        if element.tag not in own and (_is_blank(element) or _is_malformed(element)):
            del seg[element.tag]
        elif _is_blank(element):
            seg[element.tag] = own[element.tag]


def _is_malformed(element: DataElement) -> bool:
    try:
        if isinstance(element.value, str):
            validate_value(element.VR, element.value, RAISE)
    except ValueError:
        return True
    return False


def _is_blank(element: DataElement) -> bool:
    """Empty, or a sequence whose items say nothing, or hold a code with no value."""
    if element.VR != "SQ":
        return element.is_empty
    return all(
        all(map(_is_blank, item)) or item.get("CodeValue", "absent") in ("", None) for item in element.value
    )


def _reference(source: SliceReference, **tags: object) -> Dataset:
    return _item(ReferencedSOPClassUID=source.sop_class, ReferencedSOPInstanceUID=source.uid, **tags)


def _item(**tags: object) -> Dataset:
    item = Dataset()
    for keyword, value in tags.items():
        setattr(item, keyword, value)
    return item


def _decimals(numbers: np.ndarray) -> list[str]:
    return [format_number_as_ds(round(float(number), 10)) for number in numbers]
