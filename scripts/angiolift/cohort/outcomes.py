"""How each scan of a run ended, as a row of a table and on the terminal."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from angiolift.cohort import bids
from angiolift.cohort.records import Row
from angiolift.errors import InputError

EARLIER_WEIGHTS = "made by the shipped weights of an earlier version"
Conflict = Literal["", "changed", "namesake"]


@dataclass(frozen=True)
class Outcome:
    """One scan in a run, or in its folder's table.

    Attributes:
        status: "skipped" if an earlier run finished the scan; `row` is then that run's.
        is_outdated: Whether it was made by weights that have since been replaced.
        conflict: Whether it failed because the results under its name are of its scan before that
            "changed", or of a "namesake".
    """

    name: str
    source: str
    status: Literal["done", "skipped", "failed"]
    row: Row = field(default_factory=dict)
    cause: str = ""
    is_outdated: bool = False
    conflict: Conflict = ""

    def as_row(self) -> Row:
        start = {"name": self.name, **bids.columns(self.name), "source": self.source, "status": self.status}
        return {**start, **self.row, "cause": self.cause}


def report_outcomes(outcomes: Sequence[Outcome], table: Path, *, listed: int = 0) -> None:
    """Print each warning and failure, and a count. Raises InputError if any scan failed.

    Args:
        listed: How many scans the table holds, if it also has those of earlier runs.
    """
    for outcome in outcomes:
        for note in outcome.row.get("notes", ()):
            print(f"{outcome.source}: {note}")
        for warning in outcome.row.get("warnings", ()):
            print(f"warning: {outcome.source}: {warning}", file=sys.stderr)
        if outcome.cause:
            print(f"failed: {outcome.cause}", file=sys.stderr)
    if outdated := sum(outcome.is_outdated for outcome in outcomes):
        print(
            f"warning: {outdated} finished scans were {EARLIER_WEIGHTS}, and are kept; "
            "to compare them with new scans, make them again with --overwrite",
            file=sys.stderr,
        )
    counts = Counter(outcome.status for outcome in outcomes)
    summary = f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed; see {table}"
    if listed > len(outcomes):
        summary += f", which also has {listed - len(outcomes)} from earlier runs"
    if counts["failed"]:
        raise InputError(summary)
    print(summary)
