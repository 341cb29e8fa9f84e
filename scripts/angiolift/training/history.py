"""A run's `history.csv`: one row of numbers for each epoch."""

import csv
from collections.abc import Sequence
from pathlib import Path

from angiolift.files import write_table

HISTORY = "history.csv"


def write_history(run: Path, rows: Sequence[dict[str, float]]) -> None:
    write_table(run / HISTORY, [{name: round(value, 5) for name, value in row.items()} for row in rows])


def read_history(run: Path) -> list[dict[str, float]]:
    rows = csv.DictReader((run / HISTORY).read_text(encoding="utf-8").splitlines())
    return [{name: float(value) for name, value in row.items()} for row in rows]
