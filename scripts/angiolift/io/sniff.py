"""Tell formats by their first bytes, where a name does not settle it."""

import os
from pathlib import Path

from angiolift.io.names import image_suffix

HEAD_BYTES = 132


def has_dicom_mark(head: bytes) -> bool:
    return head[128:132] == b"DICM"


def may_be_dicom(head: bytes) -> bool:
    """Old exports lack the mark, and begin with a tag of group 2 or 8."""
    return has_dicom_mark(head) or (head[:2] in (b"\x02\x00", b"\x08\x00") and head[3:4] == b"\x00")


def is_dicom_file(path: Path) -> bool:
    """False also where the file cannot be opened: reading it will say why."""
    head = _head(path)
    return may_be_dicom(head) if image_suffix(path) in ("", ".dcm") else has_dicom_mark(head)


def is_par_header(path: Path) -> bool:
    """FSL gives its tables of motion the same suffix as Philips gives its headers."""
    return _head(path).startswith(b"#")


def _head(path: Path) -> bytes:
    if not os.path.isfile(path):  # noqa: PTH113 (this never raises)
        return b""
    try:
        with path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except OSError:
        return b""
