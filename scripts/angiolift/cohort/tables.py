"""A cohort's measures, ready for statistics: a row for each scan, and one for each scan and artery."""

from collections.abc import Sequence
from pathlib import Path

from angiolift.cohort import bids
from angiolift.cohort.outcomes import Outcome
from angiolift.files import write_table

COHORT, ARTERIES = "cohort.csv", "arteries.csv"


def write_measures(
    folder: Path, listed: Sequence[Outcome], outliers: Sequence[list[str]] | None = None
) -> None:
    scans, arteries = [], []
    for index, outcome in enumerate(listed):
        start = {"name": outcome.name, **bids.columns(outcome.name)}
        row = dict(outcome.row)
        arteries += [start | artery for artery in row.pop("arteries", ())]
        if outliers is not None:
            row["outliers"] = outliers[index]
        status = "failed" if outcome.cause else "done"
        scans.append({**start, "status": status, **row, "cause": outcome.cause, "source": outcome.source})
    write_table(folder / COHORT, scans)
    write_table(folder / ARTERIES, arteries, first=() if arteries else ("name", "artery"))
