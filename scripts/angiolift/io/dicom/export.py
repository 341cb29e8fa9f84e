"""The DICOM files of an export, in a folder or a zip, among whatever else it holds."""

import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pydicom
from pydicom.dataset import Dataset
from pydicom.uid import UID

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.names import files_under, is_hidden
from angiolift.io.sniff import HEAD_BYTES, has_dicom_mark, may_be_dicom

Member = Path | zipfile.Path

_DICOMDIR = "1.2.840.10008.1.3.10"


@dataclass(frozen=True, eq=False)
class Instance:
    """One DICOM file."""

    file: Member
    header: Dataset = field(repr=False)

    def __getstate__(self) -> dict[str, object]:
        """A member of a zip cannot be pickled, and once it is read only its name is needed."""
        return {"file": Path(str(self.file)), "header": self.header}

    @property
    def is_segmentation(self) -> bool:
        return self.header.get("Modality") == "SEG"

    @property
    def is_image(self) -> bool:
        """Not a report or a presentation state, nor a mask."""
        return "Rows" in self.header and not self.is_segmentation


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
            # pydicom reads a header that was cut short without complaint.
            is_image = "Image Storage" in UID(parsed.get("SOPClassUID") or "").name
            if "SeriesInstanceUID" not in parsed or (is_image and "PixelRepresentation" not in parsed):
                raise EOFError
        except Exception:
            if has_dicom_mark(head):
                raise
            return None
        return Instance(file, copy_of(parsed))  # Without the stream, so that a scan can be pickled.


def copy_of(dataset: Dataset) -> Dataset:
    """The same tags in a new container, which `Dataset(dataset)` is not."""
    return Dataset(dict(dataset.items()))


def read_instances(files: Iterable[Member]) -> list[Instance]:
    """A damaged DICOM file is refused: it could be the first or last slice, whose loss leaves no gap."""
    return [instance for file in files if (instance := read_instance(file))]
