"""One scan that is yet to be read."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from angiolift.errors import InputError
from angiolift.io.load import read_scan
from angiolift.io.names import files_in, files_under, image_suffix, is_dicomdir, is_folder, with_other_half
from angiolift.io.sniff import is_dicom_file
from angiolift.io.text_header import read_text_header
from angiolift.io.volume import Scan


@dataclass(frozen=True)
class ScanSource:
    """It holds paths but no headers, to stay small. `ScanSource(path)` reads as `read_scan` does."""

    path: Path  # The image file, the zip, or the study's folder.
    part: str = ""  # Where `path` has several scans: which, fit for a file's name, such as "series-5".
    files: tuple[Path, ...] = ()  # Those that `read` opens. By default, all that `path` stands for.
    fault: str = ""  # Why it cannot be read, if that is known already.
    series: int | str | None = None
    reader: Callable[[], Scan] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not (self.files or self.fault):
            object.__setattr__(self, "files", tuple(files_of(self.path)))

    def read(self) -> Scan:
        if self.fault:
            raise InputError(self.fault)
        return self.reader() if self.reader else read_scan(self.path, self.series)


def files_of(path: Path) -> list[Path]:
    """The files that `path` stands for: both halves of a pair, a folder's files, a slice's neighbours."""
    with suppress(OSError, LookupError, StopIteration, InputError):  # Reading it will say what is wrong.
        if is_folder(path) or is_dicomdir(path):
            return list(files_under(path if is_folder(path) else path.parent))
        if is_dicom_file(path):
            return [file for file in files_in(path.parent) if is_dicom_file(file)]
        if image_suffix(path) in (".nhdr", ".mhd"):
            return read_text_header(path).files
        return with_other_half(path)
    return [path]
