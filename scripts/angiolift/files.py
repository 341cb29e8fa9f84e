"""Where the bundle's own files are, and how any file is written safely."""

import csv
import json
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from angiolift.errors import InputError

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PACKAGE = Path(__file__).resolve().parent

# Holds configs/ and models/: inside the package in a wheel, two levels up in a clone or a download.
BUNDLE_ROOT = _PACKAGE / "bundle_data" if (_PACKAGE / "bundle_data").is_dir() else _PACKAGE.parents[1]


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
    finally:
        partial.unlink(missing_ok=True)


def refuse_existing(*paths: Path, overwrite: bool) -> None:
    """Call before the work that would write these files."""
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path}: a folder has this name; choose another output")
        if path.exists() and not overwrite:
            raise InputError(f"{path}: already exists; choose another output, or add --overwrite")


def refuse_used_folder(folder: Path, otherwise: str = "") -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists; give a new folder{otherwise}")


def write_json(path: Path, content: object) -> None:
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    """Write one column for each key of any row. A list becomes one cell, and None an empty one."""
    columns = list(dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row))
    with (
        atomic_path(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = "; ".join(map(str, value))
    # A spreadsheet would run such text as a formula; the apostrophe is its own mark for text.
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
