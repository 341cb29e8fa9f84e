"""What ITK leaves unchecked in a NRRD or MetaImage header: its unit, and whether all its data is there."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.geometry import storable
from angiolift.io.names import image_suffix
from angiolift.io.streams import MOST_COMPRESSION, inflate

_LONGEST_HEADER = 1 << 20
_CHUNK = 1 << 18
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
    is_big_endian: bool
    mm_per_unit: float = 1.0
    is_anatomical: bool = True

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys([self.path, self.data_file or self.path]))

    def checked_data(self, count: int, dtype: np.dtype) -> np.ndarray | None:
        """Check that all values are there. Those that had to be inflated for it are returned, if plain.

        ITK would allocate all that is claimed, and fills a cut MetaImage with whatever was in memory.
        """
        if self.data_file is None:
            checks.check_room_for(count, dtype, self.path)
            return None
        start = self.length if self.data_file == self.path else 0
        found, is_zipped = self.data_file.stat().st_size - start, self.encoding in ("gzip", "gz")
        size = count * (1 if self.encoding in ("ascii", "text", "txt") else dtype.itemsize)
        checks.check_complete(found * (MOST_COMPRESSION if is_zipped else 1), size, self.path)
        checks.check_room_for(count, dtype, self.path)
        if not is_zipped:
            return None
        stored, found = np.empty(size, np.uint8), 0
        with self.data_file.open("rb") as file:
            file.seek(start)
            for part in inflate(iter(partial(file.read, _CHUNK), b"")):
                if found + len(part) > size:  # The header tells ITK what to skip.
                    return None
                stored[found : found + len(part)] = np.frombuffer(part, np.uint8)
                found += len(part)
        checks.check_complete(found, size, self.path)
        return storable(stored.view(dtype.newbyteorder(">" if self.is_big_endian else "<")))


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
        is_big_endian=fields.get("endian", "").lower() == "big",
        mm_per_unit=_MM_PER_UNIT.get(unit[1].lower(), 1.0) if unit else 1.0,
        is_anatomical=fields.get("space", "").lower().startswith(("l", "r")),
    )


def _metaimage(path: Path, head: bytes) -> TextHeader:
    length = next(re.finditer(rb"ElementDataFile[^\n]*\n?", head)).end()
    fields = _fields(head[:length], "=")
    is_zipped = fields.get("compresseddata", "").lower() == "true"
    is_text = fields.get("binarydata", "").lower() == "false"
    encoding = "gzip" if is_zipped else "text" if is_text else "raw"
    byte_order = fields.get("binarydatabyteordermsb") or fields.get("elementbyteordermsb", "")
    is_big_endian = byte_order.lower().startswith(("t", "1"))
    return TextHeader(path, length, _data_file(path, fields["elementdatafile"]), encoding, is_big_endian)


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
