"""A run's `history.csv`: one row of numbers for each epoch."""

import csv
from collections.abc import Sequence
from pathlib import Path

from angiolift.files import write_table

HISTORY = "history.csv"
_BOOKKEEPING = ("epoch", "steps", "val_scans", "validation_seconds", "minutes")


def scores_of(row: dict[str, float]) -> dict[str, float]:
    """The training loss, and each metric of validation."""
    return {name: value for name, value in row.items() if name not in _BOOKKEEPING}


def write_history(run: Path, rows: Sequence[dict[str, float]]) -> None:
    write_table(run / HISTORY, [{name: round(value, 5) for name, value in row.items()} for row in rows])


def read_history(run: Path) -> list[dict[str, float]]:
    rows = csv.DictReader((run / HISTORY).read_text(encoding="utf-8").splitlines())
    return [{name: float(value) for name, value in row.items()} for row in rows]
