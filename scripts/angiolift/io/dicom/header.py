"""Parse the header of one DICOM file, within limits, and get at its values quickly."""

import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from pydicom.dataset import Dataset, FileDataset
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.streams import inflate

Member = Path | zipfile.Path

MAX_HEADER_BYTES = 256 << 20
FRAME_GROUPS_TAG = 0x5200_0000  # All before it is about the file as a whole.
_PIXEL_TAGS = (0x7FE0_0008, 0x7FE0_0009, 0x7FE0_0010)
_MOST_TAGS = 20_000
_MOST_EMPTY_TAGS = 16
_EMPTY_TAG = bytes(8)


class _Bounded:
    """A stream for pydicom, which would parse gigabytes of zeros as tags, and allocate any stated length."""

    def __init__(self, stream: IO[bytes], file: Member) -> None:
        self._read, self.seek, self.tell, self._file = stream.read, stream.seek, stream.tell, file
        self._left, self._empty_tags = MAX_HEADER_BYTES, 0

    def read(self, size: int = -1) -> bytes:
        if size < 0:  # The rest of a deflated file, which pydicom inflates at once.
            data = self._read()
            checks.check_memory(2 * sum(map(len, inflate([data], is_raw=True))), self._file)
            return data
        self._left -= size
        if self._left < 0:
            raise InputError(
                f"{self._file}: truncated or damaged: its header states more than the limit of "
                f"{MAX_HEADER_BYTES >> 20} MB of tags. Copy or export it again."
            )
        data = self._read(size)
        self._empty_tags = self._empty_tags + 1 if data == _EMPTY_TAG else 0
        if self._empty_tags > _MOST_EMPTY_TAGS:
            raise ValueError("zeros in place of tags")
        return data


def parse_header(
    stream: IO[bytes], file: Member, end: int = _PIXEL_TAGS[0]
) -> tuple[FileDataset, range | None]:
    """The tags before `end`, and the bytes that the pixels are said to take if it stopped at them."""
    count, pixel_bytes = 0, None

    def is_past_header(tag: BaseTag, _: str | None, length: int) -> bool:
        nonlocal count, pixel_bytes
        count += 1
        if count > _MOST_TAGS:
            raise ValueError("more tags than DICOM has")
        if (number := int(tag)) in _PIXEL_TAGS:
            pixel_bytes = range(stream.tell(), stream.tell() + length)
        return pixel_bytes is not None or end <= number < _PIXEL_TAGS[0]

    header = read_partial(cast(BinaryIO, _Bounded(stream, file)), is_past_header, force=True)
    return header, pixel_bytes


def text(dataset: Dataset, keyword: str) -> str:
    """A tag that is stored as ASCII text, or "". Many times faster than pydicom's checked values."""
    element = dataset.get_item(_tag(keyword))
    value: Any = None if element is None else element.value
    if isinstance(value, bytes):
        return value.decode("latin-1").strip(" \0")
    return "" if value is None else "\\".join(map(str, value if isinstance(value, MultiValue) else [value]))


def numbers(value: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, value.split("\\")))
    except ValueError:
        return ()


def number(value: str, default: float = 0.0) -> float:
    return next(iter(numbers(value)), default)


class FrameTags:
    """A frame's tags: from its own functional groups, else from the shared ones, else from the file."""

    def __init__(self, header: Dataset, groups: Sequence[Dataset] = ()) -> None:
        self.header, self.groups = header, groups

    @classmethod
    def of_each_frame(cls, header: Dataset) -> list[FrameTags]:
        """By the frames that are described, not by the number that is claimed."""
        shared = list(header.get("SharedFunctionalGroupsSequence") or [])
        own = header.get("PerFrameFunctionalGroupsSequence")
        return [cls(header, [groups, *shared]) for groups in own] if own else [cls(header, shared)]

    def holder(self, group: str, keyword: str) -> Dataset:
        for groups in self.groups:
            if _tag(group) in groups and (items := groups[_tag(group)].value) and _tag(keyword) in items[0]:
                return items[0]
        return self.header

    def text(self, group: str, keyword: str) -> str:
        return text(self.holder(group, keyword), keyword)


@cache
def _tag(keyword: str) -> BaseTag:
    return Tag(keyword)
