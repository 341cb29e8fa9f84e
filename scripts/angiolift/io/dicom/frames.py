"""The little that is kept of each DICOM file: a cohort has millions, and their headers would fill memory."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydicom.dataset import Dataset, FileDataset
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian, MediaStorageDirectoryStorage

from angiolift.io import checks
from angiolift.io.dicom.header import FrameTags, Member, number, numbers, parse_header, text
from angiolift.io.names import printable
from angiolift.io.sniff import HEAD_BYTES, has_dicom_mark, may_be_dicom

_GE_COMPONENT = 0x0043, 0x2F, "GEMS_PARM_01"  # 0 for magnitude. GE's image type does not tell.


class Identity(NamedTuple):
    """Never printed. Anonymisers drop these, make them all alike, or draw new ones for each file."""

    patient: str
    study: str
    frame_of_reference: str
    series: str
    study_time: str


class Acquisition(NamedTuple):
    """What a file says of how it was made."""

    modality: str
    series_number: str
    name: str
    is_2d: bool
    is_flagged_angio: bool
    has_contrast_agent: bool
    sequence_kinds: str  # Such as GR, SE or IR.
    sequence_name: str
    repetition_ms: float
    echo_ms: float
    flip_degrees: float
    stated_images: float


class Pixels(NamedTuple):
    columns: int
    rows: int
    is_grey: bool
    bits: int
    bits_used: int
    is_signed: bool
    stated_frames: int
    stated_bytes: int


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Instance:
    """One DICOM file."""

    file: Member
    uid: str
    sop_class: str
    number: float
    identity: Identity
    acquisition: Acquisition
    pixels: Pixels | None  # None for a report, a presentation state or a mask.
    plain_pixels_at: int | None  # Where they start, if they can be copied straight from the file.
    is_enhanced: bool

    @property
    def is_seg(self) -> bool:
        return self.acquisition.modality == "SEG"

    @property
    def path(self) -> Path:
        """Also for a member of a zip, as a name only."""
        return self.file if isinstance(self.file, Path) else Path(str(self.file))


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Frame:
    """One 2D image: a classic file, or one frame of an enhanced file."""

    instance: Instance
    index: int
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]
    kind: frozenset[str]  # The words of its image type.
    rescale: tuple[float, float]

    @property
    def pixels(self) -> Pixels:
        assert self.instance.pixels
        return self.instance.pixels

    @property
    def is_placed(self) -> bool:
        return (len(self.position), len(self.orientation), len(self.pixel_spacing)) == (3, 6, 2)


def read_frames(file: Member) -> list[Frame]:
    """The frames of an image, one frame for any other object of a series, and none for other files."""
    with checks.decoding(file, "a DICOM file"), file.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
        if not may_be_dicom(head):
            return []
        stream.seek(0)
        try:
            header, pixel_bytes = parse_header(stream, file)
            if text(header.file_meta, "MediaStorageSOPClassUID") == MediaStorageDirectoryStorage:
                return []
            if pixel_bytes is None and _lacks_its_pixels(header):
                raise EOFError
            instance = _instance(file, header, pixel_bytes)
            described = FrameTags.of_each_frame(header) if instance.pixels else [FrameTags(header)]
            if instance.pixels and instance.is_enhanced and len(described) != instance.pixels.stated_frames:
                raise EOFError
            return [frame_of(instance, index, tags) for index, tags in enumerate(described)]
        except Exception:
            if has_dicom_mark(head):
                raise
            return []


def frame_of(instance: Instance, index: int, tags: FrameTags) -> Frame:
    kind = tags.text("MRImageFrameTypeSequence", "FrameType") or text(tags.header, "ImageType")
    component = tags.text("MRImageFrameTypeSequence", "ComplexImageComponent") or _ge_component(tags.header)
    scaling = "PixelValueTransformationSequence"
    slope, intercept = (number(tags.text(scaling, name)) for name in ("RescaleSlope", "RescaleIntercept"))
    return Frame(
        instance,
        index,
        position=numbers(tags.text("PlanePositionSequence", "ImagePositionPatient")),
        orientation=_shared(numbers(tags.text("PlaneOrientationSequence", "ImageOrientationPatient"))),
        pixel_spacing=_shared(numbers(tags.text("PixelMeasuresSequence", "PixelSpacing"))),
        kind=_shared(frozenset(word.strip() for word in f"{kind}\\{component}".upper().split("\\"))),
        rescale=_shared((slope or 1.0, intercept)),
    )


def _lacks_its_pixels(header: FileDataset) -> bool:
    """pydicom reads a header that was cut short without complaint."""
    classes = text(header, "SOPClassUID"), text(header.file_meta, "MediaStorageSOPClassUID")
    return not any(classes) or not len(header) or any("Image Storage" in UID(one).name for one in classes)


def _instance(file: Member, header: FileDataset, pixel_bytes: range | None) -> Instance:
    acquisition = _acquisition(header)
    pixels = _pixels(header, len(pixel_bytes)) if pixel_bytes is not None and "Rows" in header else None
    is_plain = (
        pixels is not None
        and pixels.bits in (8, 16)
        and text(header.file_meta, "TransferSyntaxUID") in (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
    )
    identity = Identity(
        patient=text(header, "PatientID") + text(header, "PatientName") + text(header, "PatientBirthDate"),
        study=text(header, "StudyInstanceUID"),
        frame_of_reference=text(header, "FrameOfReferenceUID"),
        series=text(header, "SeriesInstanceUID"),
        study_time=text(header, "StudyDate") + text(header, "StudyTime"),
    )
    return Instance(
        file,
        uid=text(header, "SOPInstanceUID"),
        sop_class=_shared(text(header, "SOPClassUID")),
        number=number(text(header, "InstanceNumber")),
        identity=_shared(identity),
        acquisition=_shared(acquisition),
        pixels=None if acquisition.modality == "SEG" else _shared(pixels),
        plain_pixels_at=pixel_bytes.start if pixel_bytes and is_plain else None,
        is_enhanced="PerFrameFunctionalGroupsSequence" in header,
    )


def _acquisition(header: Dataset) -> Acquisition:
    series_number = text(header, "SeriesNumber")
    return Acquisition(
        modality=printable(text(header, "Modality")),
        series_number=series_number if series_number.isdecimal() else "",
        name=printable(header.get("SeriesDescription") or header.get("ProtocolName") or "unnamed"),
        is_2d=text(header, "MRAcquisitionType") == "2D",
        is_flagged_angio=text(header, "AngioFlag") == "Y"
        or text(header, "TimeOfFlightContrast") == "YES"
        or text(header, "AcquisitionContrast") in ("TOF", "FLOW_ENCODED"),
        has_contrast_agent=text(header, "ContrastBolusAgent").upper() not in ("", "NO", "NONE"),
        sequence_kinds=text(header, "ScanningSequence") or text(header, "EchoPulseSequence"),
        sequence_name=text(header, "SequenceName") or text(header, "PulseSequenceName"),
        repetition_ms=number(text(header, "RepetitionTime")),
        echo_ms=number(text(header, "EchoTime")),
        flip_degrees=number(text(header, "FlipAngle")),
        stated_images=number(text(header, "ImagesInAcquisition")),
    )


def _pixels(header: Dataset, stated_bytes: int) -> Pixels:
    colours = text(header, "PhotometricInterpretation") or "MONOCHROME2"
    return Pixels(
        columns=header.Columns,
        rows=header.Rows,
        is_grey=colours.startswith("MONOCHROME") and header.get("SamplesPerPixel", 1) == 1,
        bits=header.BitsAllocated,
        bits_used=header.get("BitsStored") or header.BitsAllocated,
        is_signed=bool(header.get("PixelRepresentation")),
        stated_frames=int(number(text(header, "NumberOfFrames")) or 1),
        stated_bytes=stated_bytes,
    )


def _ge_component(header: Dataset) -> str:
    if not text(header, "Manufacturer").startswith("GE"):
        return ""
    try:
        value = header.get_private_item(*_GE_COMPONENT).value
    except KeyError:
        return ""
    return "PHASE" if (value[0] if isinstance(value, bytes) else value) in (1, 2, 3) else ""


@lru_cache(maxsize=256, typed=True)
def _shared[Shared: Hashable](value: Shared) -> Shared:
    """The equal value that an earlier file had, so that a series keeps one copy."""
    return value
