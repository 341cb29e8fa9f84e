"""The DICOM files of an export, in a folder or a zip, among whatever else it holds."""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pydicom
from pydicom.dataset import Dataset

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.names import files_under, is_hidden
from angiolift.io.sniff import HEAD_BYTES, has_dicom_mark, may_be_dicom

Member = Path | zipfile.Path

SEGMENTATION = "1.2.840.10008.5.1.4.1.1.66.4"
_DICOMDIR = "1.2.840.10008.1.3.10"


@dataclass(frozen=True, eq=False)
class Instance:
    """One DICOM file."""

    file: Member
    header: Dataset = field(repr=False)


@contextmanager
def open_export(path: Path) -> Iterator[list[Member]]:
    """The visible files of a folder or a zip."""
    if path.is_dir():
        yield list(files_under(path))
        return
    with checks.decoding(path, "a zip"):
        archive = zipfile.ZipFile(path)
    with archive:
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise InputError(f"{path}: the zip needs a password. Unpack it, and give the folder.")
        names = sorted(member.filename for member in archive.infolist() if not member.is_dir())
        root = zipfile.Path(archive)
        yield [root / name for name in names if not any(is_hidden(p) for p in name.split("/") if p != ".")]


def read_instance(file: Member) -> Instance | None:
    """The header of a file that belongs to a series; None for any other file."""
    with checks.decoding(file, "a DICOM file"), file.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
        if not may_be_dicom(head):
            return None
        stream.seek(0)
        try:
            parsed = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
            if parsed.file_meta.get("MediaStorageSOPClassUID") == _DICOMDIR:
                return None
            if "SeriesInstanceUID" not in parsed:
                raise EOFError
        except Exception:
            if has_dicom_mark(head):
                raise
            return None
        header = Dataset(parsed)  # Without the stream, so that a scan can be pickled.
        header.file_meta = parsed.file_meta
        return Instance(file, header)


def read_instances(files: Iterable[Member]) -> list[Instance]:
    """A damaged DICOM file is refused: it could be the first or last slice, whose loss leaves no gap."""
    return [instance for file in files if (instance := read_instance(file))]
