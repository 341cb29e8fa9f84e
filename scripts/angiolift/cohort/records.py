"""What an output folder remembers of each scan, so that a run can resume and never loses a file."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from isal import isal_zlib

from angiolift.files import atomic_path
from angiolift.io.sniff import is_dicom_file
from angiolift.io.source import files_of

RECORDS_FOLDER = ".angiolift"
ABSENT = "absent"  # The fingerprint of a file that is not there.

Row = dict[str, Any]  # what is kept of a scan, as JSON; "warnings" and "notes" are lists of strings


@dataclass
class Stored:
    """A dataclass that is kept as a JSON file."""

    def save(self, path: Path) -> None:
        with atomic_path(path) as partial:
            partial.write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """A damaged file counts as none: what it described is then kept, as a stranger's files are."""
        try:
            return cls(**json.loads(path.read_text()))
        except OSError, ValueError, TypeError:
            return None


@dataclass
class Record(Stored):
    """Written once to claim a scan's outputs, and again with `row` when they are all whole.

    Attributes:
        inputs: The fingerprint of the scan, and after a "+" that of its label or given mask.
        outputs: For each path in the folder, its fingerprint as it was written; None while it is claimed.
        source: The scan's path as the user gave it.
        place: What tells this scan from another of its name. Empty in a record of version 0.1.0.
        handed_back: Outputs that came back as given masks, with their fingerprints as they were measured.
    """

    inputs: str
    recipe: dict[str, Any]
    outputs: dict[str, str | None] = field(default_factory=dict)
    row: Row | None = None
    source: str = ""
    place: str = ""
    handed_back: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # An option that is off is left out, so that a new option does not outdate the records before it.
        self.recipe = {
            k: value for k, value in self.recipe.items() if value is not None and value is not False
        }

    @property
    def command(self) -> str:
        return self.recipe.get("command", "segment")

    @property
    def scan(self) -> str:
        """The fingerprint of the scan alone."""
        return self.inputs.partition("+")[0]

    def expected(self, output: str) -> str | None:
        """The fingerprint of the file that `row` describes."""
        return self.handed_back.get(output, self.outputs.get(output))


def record_path(output: Path, name: str) -> Path:
    return output / RECORDS_FOLDER / f"{name}.json"


def load_records(output: Path) -> dict[str, Record]:
    """By the scans' names."""
    folder = output / RECORDS_FOLDER
    paths = (path for path in folder.rglob("*.json") if not path.name.startswith(".partial-"))
    records = {path.relative_to(folder).as_posix().removesuffix(".json"): Record.load(path) for path in paths}
    return {name: record for name, record in records.items() if record}


def records_by_output(output: Path) -> dict[Path, Record]:
    """For every file that a run has written, or begun to write, in this folder."""
    return {output / name: record for record in load_records(output).values() for name in record.outputs}


def fingerprint(files: Iterable[Path]) -> str:
    """Size and checksum of the content. Dates would change when a folder is copied, and miss some edits."""
    size = checksum = 0
    for file in files:
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                size += len(block)
                checksum = isal_zlib.crc32(block, checksum)
    return f"{size}-{checksum:08x}"


def fingerprint_bytes(content: bytes) -> str:
    return f"{len(content)}-{isal_zlib.crc32(content):08x}"


def mask_files(mask: Path) -> list[Path]:
    """A DICOM SEG stands for itself alone, unlike a slice."""
    return [mask] if is_dicom_file(mask) else files_of(mask)
