"""What a scan keeps of its DICOM series, so that a SEG can refer to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydicom.dataset import Dataset

from angiolift.io.dicom.frames import Frame
from angiolift.io.dicom.header import FRAME_GROUPS_TAG, parse_header


class SliceReference(NamedTuple):
    series: str
    sop_class: str
    uid: str
    frame_number: int | None  # In an enhanced file.


@dataclass(frozen=True, eq=False, repr=False)
class Stack:
    header: Dataset  # Of the first slice, with the patient's and the study's tags.
    slices: list[SliceReference]

    @classmethod
    def of(cls, slices: Sequence[Frame]) -> Stack:
        file = slices[0].instance.file
        with file.open("rb") as stream:
            header, _ = parse_header(stream, file, FRAME_GROUPS_TAG)
        references = [
            SliceReference(
                one.identity.series, one.sop_class, one.uid, index + 1 if one.is_enhanced else None
            )
            for one, index in ((frame.instance, frame.index) for frame in slices)
        ]
        return cls(copy_of(header), references)  # Without the stream, so that a scan can be pickled.


def copy_of(dataset: Dataset) -> Dataset:
    """The same tags in a new container, which `Dataset(dataset)` is not."""
    return Dataset(dict(dataset.items()))
