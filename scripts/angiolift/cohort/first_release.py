"""What is needed to continue a folder that version 0.1.0 wrote."""

from collections.abc import Sequence
from pathlib import Path

from angiolift.cohort.records import RECORDS_FOLDER, fingerprint
from angiolift.files import absolute, read_table
from angiolift.io.source import files_of

_SHIPPED_DIGEST = "d07688c9c50e0025a8e49dd1c86588da46f29a923dd5a482aec67445d175762b"
_SCAN_TABLES = ("masks.csv", "metrics.csv", "cohort.csv")
_OUR_INDEX = b'<meta name="generator" content="angiolift'


def models_replaced_by(model_name: str) -> list[str]:
    """Its shipped weights went with the upgrade, so no user can ask for them again."""
    return [_SHIPPED_DIGEST] if model_name == "shipped" else []


def its_tables(output: Path) -> list[str]:
    """It kept no list of them."""
    index = output / "index.html"
    if index.is_file() and _OUR_INDEX in index.read_bytes():
        return [index.name, "cohort.csv"]
    return ["masks.csv", "metrics.csv", "summary.csv"] if (output / RECORDS_FOLDER).is_dir() else []


def its_rows(output: Path) -> list[dict[str, str]]:
    """Its records name neither their scans' paths nor the scans that failed; its table does."""
    tables = (output / name for name in its_tables(output) if name in _SCAN_TABLES)
    rows = (row for table in tables if table.is_file() for row in read_table(table))
    return [row for row in rows if {"name", "source", "cause"} <= row.keys()]


def its_fingerprint(inputs: Sequence[Path], output: Path) -> str:
    """It took in a DICOM study's whole folder, not only the series that was read."""
    files = []
    for path in inputs:
        holds_output = absolute(path) in absolute(output).parents
        files += [f for f in files_of(path) if not (holds_output and absolute(output) in absolute(f).parents)]
    return fingerprint(files)
