"""Sort an export's images into series, and choose the one to read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydicom.dataset import Dataset

from angiolift.errors import InputError
from angiolift.io.dicom.export import Instance

_NOT_A_SLICE = re.compile(
    r"\b(LOCALIZER|PROJECTION[ _]IMAGE|MIP(_\w+)?|MAX_IP|MAXIMUM|PJN|COLLAPSE|SCREEN SAVE)\b"
)
_LOCALISER_NAME = re.compile(r"locali[sz]er|scout|survey|3.?pl(ane)?.?loc", re.IGNORECASE)
_MIP_NAME = re.compile(r"(?<![a-z])mip", re.IGNORECASE)
_MOST_SLICES_IN_A_LOCALISER_PLANE = 15
_MOST_LISTED = 50


@dataclass(frozen=True, eq=False)
class Frame:
    """One 2D image: a classic file, or one frame of an enhanced file."""

    instance: Instance
    index: int

    def get(self, group: str, keyword: str) -> Any:
        """A tag from the frame's own functional group, else from the shared one, else from the file."""
        header = self.instance.header
        if "NumberOfFrames" in header:
            own = header.get("PerFrameFunctionalGroupsSequence")
            shared = header.get("SharedFunctionalGroupsSequence")
            for groups in ([own[self.index]] if own else []) + list(shared or []):
                if (items := groups.get(group)) and keyword in items[0]:
                    return items[0].get(keyword)
        return header.get(keyword)

    @cached_property
    def position(self) -> list[float]:
        return _numbers(self.get("PlanePositionSequence", "ImagePositionPatient"))

    @cached_property
    def orientation(self) -> list[float]:
        return _numbers(self.get("PlaneOrientationSequence", "ImageOrientationPatient"))

    @cached_property
    def pixel_spacing(self) -> list[float]:
        return _numbers(self.get("PixelMeasuresSequence", "PixelSpacing"))

    @property
    def is_placed(self) -> bool:
        return (len(self.position), len(self.orientation), len(self.pixel_spacing)) == (3, 6, 2)

    @cached_property
    def image_type(self) -> str:
        return str(self.get("MRImageFrameTypeSequence", "FrameType") or self.instance.header.get("ImageType"))


@dataclass(frozen=True, eq=False)
class Series:
    frames: list[Frame]

    @property
    def header(self) -> Dataset:
        return self.frames[0].instance.header

    @property
    def name(self) -> str:
        text = str(self.header.get("SeriesDescription") or self.header.get("ProtocolName") or "unnamed")
        return "".join(letter if letter.isprintable() else " " for letter in text[:64])

    def __repr__(self) -> str:
        size = f"{self.header.get('Columns')}×{self.header.get('Rows')}"
        return f'"{self.name}" ({self.header.get("Modality")}, {len(self.frames)} images of {size})'


def frames_of(instance: Instance) -> list[Frame]:
    """By the frames that are described, not by the number that is claimed."""
    count = len(instance.header.get("PerFrameFunctionalGroupsSequence") or [None])
    return [Frame(instance, index) for index in range(count)]


def group_series(instances: Iterable[Instance]) -> list[Series]:
    """The series of images, in the scanner's order, without a MIP or localiser filed among slices."""
    by_uid: dict[str, list[Frame]] = defaultdict(list)
    for instance in instances:
        if instance.is_image:
            by_uid[instance.header.SeriesInstanceUID] += frames_of(instance)
    found = [
        Series([frame for frame in frames if not _NOT_A_SLICE.search(frame.image_type)] or frames)
        for frames in by_uid.values()
    ]
    return sorted(found, key=lambda s: (int(s.header.get("SeriesNumber") or 0), s.header.SeriesInstanceUID))


def volumes_among(found: list[Series]) -> list[Series]:
    """The series that are meant as volumes. A broken one counts, lest another silently stand in for it."""
    return [series for series in found if not is_auxiliary(series)] or found


def choose_series(found: list[Series], number: int | None, source: object) -> Series:
    if not found:
        raise InputError(f"{source}: holds no DICOM images. Give a DICOM series, or an image file itself.")
    volumes = volumes_among(found)
    if number is None and len(volumes) == 1:
        return volumes[0]
    for place, series in enumerate(volumes, 1):
        if str(place) == str(number):
            return series
    kind = "series, none like a 3D volume" if is_auxiliary(volumes[0]) else "volumes"
    cause = f"holds {len(volumes)} {kind}" if number is None else f"has no series {number}"
    listing = "".join(f"\n  {place}: {series}" for place, series in enumerate(volumes[:_MOST_LISTED], 1))
    raise InputError(f"{source}: {cause}. Pick one with --series N:{listing}")


def is_auxiliary(series: Series) -> bool:
    """Localisers, the scanner's own MIPs, and screen captures."""
    placed = [frame for frame in series.frames if frame.is_placed]
    if len(placed) <= 3 or series.header.get("SamplesPerPixel", 1) != 1:
        return True
    image_type = placed[0].image_type
    if _NOT_A_SLICE.search(image_type) or _LOCALISER_NAME.search(series.name):
        return True
    if "DERIVED" in image_type and _MIP_NAME.search(series.name):
        return True
    # Many vendors mark neither. A few slices in each of several planes give them away.
    cosines = np.array([frame.orientation for frame in placed])
    planes = Counter(map(tuple, cosines.round(2)))
    return np.ptp(cosines, axis=0).max() > 0.5 and max(planes.values()) <= _MOST_SLICES_IN_A_LOCALISER_PLANE


def _numbers(value: Any) -> list[float]:
    try:
        return [float(number) for number in value]
    except (TypeError, ValueError):
        return []
