"""The DICOM files of an export, in a folder or a zip, among whatever else it holds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from angiolift.errors import InputError
from angiolift.io.dicom.frames import Frame, read_frames
from angiolift.io.dicom.header import Member
from angiolift.io.dicom.series import Series, group_series
from angiolift.io.names import image_suffix

MOST_DAMAGED_IN_A_ZIP = 20  # A small zip can hold thousands, each slow to give up on.


@dataclass
class Export:
    """What one pass over the headers found."""

    series: list[Series] = field(default_factory=list)  # Those of images.
    others: list[Frame] = field(default_factory=list)  # Reports, presentation states and masks.
    damaged: dict[Path, str] = field(default_factory=dict)  # With the cause.
    misnamed: list[Path] = field(default_factory=list)  # Named .dcm, but no DICOM.

    def check_undamaged(self, series: Series | None = None) -> None:
        """A damaged file could be the first or last slice, whose loss leaves no gap.

        It does no harm to `series` in a folder that holds only other series.
        """
        if self.damaged:
            harmless = {f for one in self.series for f in one.folders} - series.folders if series else set()
            for path, cause in self.damaged.items():
                if path.parent not in harmless:
                    raise InputError(cause)

    def notes_on(self, series: Series) -> list[str]:
        notes = []
        if names := [path.name for path in self.misnamed if path.parent in series.folders]:
            notes.append(f"left out {len(names)} .dcm files that are not DICOM, such as {names[0]}")
        count = len(self.series) + len({frame.instance.identity.series for frame in self.others})
        return [*notes, f"of {count} series, read {series}"] if count > 1 else notes


def read_export(files: Iterable[Member], most_damaged: float = math.inf) -> Export:
    """Raises the cause of the first damaged file beyond `most_damaged`."""
    export = Export()
    images: list[Frame] = []
    for file in files:
        try:
            frames = read_frames(file)
        except InputError as error:
            if len(export.damaged) >= most_damaged:
                raise
            export.damaged[Path(str(file))] = str(error)
            continue
        if not frames and image_suffix(file.name) == ".dcm":
            export.misnamed.append(Path(str(file)))
        for frame in frames:
            (images if frame.instance.pixels else export.others).append(frame)
    export.series = group_series(images)
    return export
