"""CSV tables in which text stays text."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from angiolift.files import atomic_path

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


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
