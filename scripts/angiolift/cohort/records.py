"""What an output folder remembers of each scan, so that a run can resume and never loses a file."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from angiolift.files import atomic_path
from angiolift.io import image_suffix, scan_name
from angiolift.io.names import files_under
from angiolift.io.sniff import is_dicom_file

RECORDS_FOLDER = ".angiolift"
_HEADERS = (".hdr", ".hdr.gz", ".mhd", ".nhdr")
_DATA_BESIDE_HEADER = (".img", ".img.gz", ".raw", ".raw.gz", ".zraw")


@dataclass
class Record:
    """Written once to claim a scan's outputs, and again with `row` when they are all whole."""

    inputs: str  # a fingerprint
    recipe: dict[str, Any]
    outputs: dict[str, str | None] = field(default_factory=dict)  # path in the folder -> fingerprint
    row: dict[str, Any] | None = None

    def save(self, path: Path) -> None:
        with atomic_path(path) as partial:
            partial.write_text(json.dumps(asdict(self), indent=1))


def record_path(output: Path, name: str) -> Path:
    return output / RECORDS_FOLDER / f"{name}.json"


def load_record(path: Path) -> Record | None:
    """A damaged record counts as none: its outputs are then kept, as a stranger's files are."""
    try:
        return Record(**json.loads(path.read_text()))
    except (FileNotFoundError, ValueError, TypeError):
        return None


def recorded_outputs(output: Path) -> set[Path]:
    """Every file that a run has written, or begun to write, in this folder."""
    records = map(load_record, (output / RECORDS_FOLDER).rglob("*.json"))
    return {output / name for record in records if record for name in record.outputs}


def fingerprint(paths: Iterable[Path], *, without: Path | None = None) -> str:
    """Size and checksum of the content. Dates would change when a folder is copied, and miss some edits."""
    size = checksum = 0
    for file in (file for path in paths for file in _files_of(path, without)):
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                size += len(block)
                checksum = zlib.crc32(block, checksum)
    return f"{size}-{checksum:08x}"


def _files_of(path: Path, without: Path | None) -> list[Path]:
    if path.is_dir():
        path, without = path.resolve(), without and without.resolve()
        inside = without if without and path in without.parents else None
        return [file for file in files_under(path) if not (inside and inside in file.parents)]
    if image_suffix(path) in _HEADERS:
        endings = (case(ending) for ending in _DATA_BESIDE_HEADER for case in (str.lower, str.upper))
        return [path, *filter(Path.is_file, (path.with_name(scan_name(path) + end) for end in endings))]
    if is_dicom_file(path):  # One slice stands for its series.
        return [file for file in sorted(path.parent.iterdir()) if file.is_file() and is_dicom_file(file)]
    return [path]
