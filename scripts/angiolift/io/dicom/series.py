"""Sort images into series and studies, also where an anonymiser has dropped or redrawn what ties them."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from angiolift.io.dicom.frames import Acquisition, Frame, Identity, Instance

FEWEST_SLICES = 4  # Of a volume.

_NOT_A_SLICE = {"LOCALIZER", "PROJECTION IMAGE", "PROJECTION_IMAGE", "SCREEN SAVE", "COLLAPSE", "PJN"}
_MAXIMUM_PROJECTION = {"MIP", "MAX_IP", "MAXIMUM"}
_NOT_MAGNITUDE = {"P", "PHASE", "PHASE MAP", "VELOCITY MAP", "R", "REAL", "I", "IMAGINARY"}
_FLOW_MAGNITUDE = "M_PCA"  # Philips files it with an anatomical magnitude.


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    filed: list[Frame]  # With any MIPs, localisers and phase images among them.
    patient: str
    study: Hashable

    @cached_property
    def frames(self) -> list[Frame]:
        """Those that make its volume."""
        frames = [frame for frame in self.filed if is_slice(frame)] or self.filed
        frames = [frame for frame in frames if is_magnitude(frame)] or frames
        return [frame for frame in frames if _FLOW_MAGNITUDE in frame.kind] or frames

    @property
    def acquisition(self) -> Acquisition:
        return self.frames[0].instance.acquisition

    @cached_property
    def instances(self) -> list[Instance]:
        return list(dict.fromkeys(frame.instance for frame in self.filed))

    @cached_property
    def folders(self) -> set[Path]:
        return {instance.path.parent for instance in self.instances}

    @property
    def title(self) -> str:
        """As viewers show it, such as "5: TOF"."""
        number, name = self.acquisition.series_number, self.acquisition.name
        return f"{number}: {name}" if number else name

    def __repr__(self) -> str:
        acquisition, pixels = self.acquisition, self.frames[0].pixels
        images = f"{len(self.frames)} images of {pixels.columns}×{pixels.rows}"
        return f'"{acquisition.name}" ({acquisition.modality}, {images})'


def is_slice(frame: Frame) -> bool:
    words = {word for part in frame.kind for word in (part, *part.split(), part.partition("_")[0])}
    return words.isdisjoint(_NOT_A_SLICE) and words.isdisjoint(_MAXIMUM_PROJECTION)


def is_magnitude(frame: Frame) -> bool:
    return frame.kind.isdisjoint(_NOT_MAGNITUDE)


def group_series(frames: Sequence[Frame]) -> list[Series]:
    """In the scanner's order. Images of two patients are never in one series."""
    tying = _tying_identifiers(frames)
    groups: dict[tuple, list[Frame]] = defaultdict(list)
    for frame in frames:
        instance = frame.instance
        known = Identity(*(value if value in tying else "" for value in instance.identity))
        study = known.study or known.study_time or known.frame_of_reference
        # With nothing else to go by, a study is a folder, and a series its like images.
        place = study or known.patient or instance.path.parent
        series = known.series or (
            instance.acquisition.series_number or instance.path.parent,
            frame.pixels[:2],
            frame.pixel_spacing,
        )
        groups[known.patient, place, series].append(frame)
    found = [Series(part, key[0], key[:2]) for key, group in groups.items() for part in _by_title(group)]
    return sorted(found, key=_scanners_order)


def _by_title(frames: list[Frame]) -> list[list[Frame]]:
    """Series that have lost their UID, or were all given one, still differ in number or description."""
    parts = defaultdict(list)
    for frame in frames:
        parts[frame.instance.acquisition.series_number, frame.instance.acquisition.name].append(frame)
    return list(parts.values()) if max(map(len, parts.values())) >= FEWEST_SLICES else [frames]


def _tying_identifiers(frames: Sequence[Frame]) -> set[str]:
    """Those seen on more than one image. The others may have been drawn anew for each file."""
    first_seen: dict[str, Hashable] = {}
    tying = set()
    for frame in frames:
        image = frame.position or frame.instance
        for value in frame.instance.identity:
            if first_seen.setdefault(value, image) != image:
                tying.add(value)
    return tying


def _scanners_order(series: Series) -> tuple[int, str]:
    return int(series.acquisition.series_number or 0), series.frames[0].instance.identity.series
