"""Where the bundle's own files are, and how any file is written safely."""

import csv
import json
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from angiolift.errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_FILE_ENDINGS = {
    *("nii", "gz", "hdr", "img", "nrrd", "nhdr", "mha", "mhd", "dcm", "mgz", "mgh", "mnc", "npy", "npz"),
    *("h5", "tif", "tiff", "png", "jpg", "stl", "vtk", "zip", "pt", "pth"),
    *("csv", "tsv", "xlsx", "json", "txt", "htm", "html", "pdf"),
}
_PACKAGE = Path(__file__).resolve().parent

# Holds configs/ and models/: inside the package in a wheel, two levels up in a clone or a download.
BUNDLE_ROOT = _PACKAGE / "bundle_data" if (_PACKAGE / "bundle_data").is_dir() else _PACKAGE.parents[1]


def absolute(path: Path) -> Path:
    """Without "..", and under its own name: resolving would take that of a link's target."""
    return Path(os.path.abspath(path))  # noqa: PTH100


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which takes the name `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name[-64:]}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename is None or str(error.filename) == str(partial):  # A full disk names no file.
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def refuse_existing(*paths: Path, overwrite: bool) -> None:
    """Call before the work that would write these files."""
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path}: a folder has this name; choose another output")
        if path.exists() and not overwrite:
            raise InputError(f"{path}: already exists; choose another output, or add --overwrite")


def is_named_like_a_file(path: Path) -> bool:
    return path.suffix[1:].lower() in _FILE_ENDINGS


def refuse_file_as_folder(folder: Path) -> None:
    """An output folder must not be a file, nor be made under a name that was meant for one."""
    if folder.is_dir():
        return
    if folder.exists():
        raise InputError(f"{folder}: already exists as a file; give a folder as the output")
    if is_named_like_a_file(folder):
        raise InputError(f"{folder}: is named like a file, but this output is a folder; leave out the ending")


def refuse_used_folder(folder: Path, otherwise: str = "") -> None:
    refuse_file_as_folder(folder)
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: already exists; give a new folder{otherwise}")


def write_json(path: Path, content: object) -> None:
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def write_table(path: Path, rows: Sequence[Mapping[str, object]], first: Sequence[str] = ()) -> None:
    """Write the columns `first`, then each key of any row. A list becomes one cell, and None an empty one."""
    keys = (key for row in sorted(rows, key=len, reverse=True) for key in row)
    columns = list(dict.fromkeys([*first, *keys]))
    with (
        atomic_path(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)


def read_table(path: Path) -> list[dict[str, str]]:
    """The rows that `write_table` wrote, as text."""
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        return [
            {key: _text(cell) for key, cell in row.items() if key} for row in csv.DictReader(file, restval="")
        ]


def _text(cell: str) -> str:
    return cell[1:] if _cell(cell[1:]) == cell != cell[1:] else cell


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = "; ".join(map(str, value))
    # A spreadsheet would run such text as a formula; the apostrophe is its own mark for text.
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
