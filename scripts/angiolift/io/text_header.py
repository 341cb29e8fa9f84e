"""What ITK leaves unchecked in a NRRD or MetaImage header: its unit, and whether all its data is there."""

import re
from dataclasses import dataclass
from pathlib import Path

from isal import isal_zlib

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.names import image_suffix

_LONGEST_HEADER = 1 << 20
_CHUNK = 1 << 14  # Inflates to 16 MB at most.
_MM_PER_UNIT = {
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("um", "\u00b5m", "\u03bcm", "micron", "micrometer", "micrometre"), 0.001),
}


@dataclass(frozen=True)
class TextHeader:
    path: Path
    length: int
    data_file: Path | None  # None for a file a slice, which ITK finds and checks.
    encoding: str
    mm_per_unit: float = 1.0
    is_anatomical: bool = True

    def check_data(self, voxel_count: int, voxel_bytes: int) -> None:
        """ITK would allocate all that is claimed, and fills a cut MetaImage with whatever was in memory."""
        if self.data_file is None:
            return
        start = self.length if self.data_file == self.path else 0
        is_zipped = self.encoding in ("gzip", "gz")
        found = _inflated_size(self.data_file, start) if is_zipped else self.data_file.stat().st_size - start
        is_text = self.encoding in ("ascii", "text", "txt")
        checks.check_complete(found, voxel_count * (1 if is_text else voxel_bytes), self.path)


def is_nrrd(path: Path) -> bool:
    return image_suffix(path) in (".nrrd", ".nhdr")


def read_text_header(path: Path) -> TextHeader:
    with path.open("rb") as file:
        head = file.read(_LONGEST_HEADER)
    return _nrrd(path, head) if is_nrrd(path) else _metaimage(path, head)


def _nrrd(path: Path, head: bytes) -> TextHeader:
    end = re.search(rb"\n\r?\n", head)
    length = end.end() if end else len(head)
    fields = _fields(head[:length], ": ")
    unit = re.search(r'"([^"]+?)s?"', fields.get("spaceunits") or fields.get("units", ""))
    return TextHeader(
        path,
        length,
        data_file=_data_file(path, fields.get("datafile", "LOCAL")),
        encoding=fields["encoding"].lower(),
        mm_per_unit=_MM_PER_UNIT.get(unit[1].lower(), 1.0) if unit else 1.0,
        is_anatomical=fields.get("space", "").lower().startswith(("l", "r")),
    )


def _metaimage(path: Path, head: bytes) -> TextHeader:
    length = next(re.finditer(rb"ElementDataFile[^\n]*\n?", head)).end()
    fields = _fields(head[:length], "=")
    is_zipped = fields.get("compresseddata", "").lower() == "true"
    is_text = fields.get("binarydata", "").lower() == "false"
    encoding = "gzip" if is_zipped else "text" if is_text else "raw"
    return TextHeader(path, length, _data_file(path, fields["elementdatafile"]), encoding)


def _data_file(path: Path, name: str) -> Path | None:
    if name.upper() == "LOCAL":
        return path
    if (file := path.parent / name).is_file():
        return file
    if re.match(r"LIST\b", name) or "%" in name:
        return None
    raise InputError(f"{path}: its data file, {file.name}, is missing. Put both in one folder.")


def _fields(header: bytes, separator: str) -> dict[str, str]:
    lines = (line.partition(separator) for line in header.decode(errors="surrogateescape").splitlines())
    return {key.replace(" ", "").lower(): value.strip() for key, _, value in lines}


def _inflated_size(path: Path, start: int) -> int:
    """Also compares the stream's checksum."""
    size, inflater = 0, isal_zlib.decompressobj(isal_zlib.MAX_WBITS + 32)  # With a gzip or a zlib header.
    with path.open("rb") as file:
        file.seek(start)
        while not inflater.eof and (chunk := file.read(_CHUNK)):
            size += len(inflater.decompress(chunk))
    return size
