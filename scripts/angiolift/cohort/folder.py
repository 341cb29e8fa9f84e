"""An output folder as a whole: one run at a time, and tables that list all that it holds."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from angiolift.cohort import first_release
from angiolift.cohort.outcomes import EARLIER_WEIGHTS, Outcome
from angiolift.cohort.records import ABSENT, RECORDS_FOLDER, Record, Stored, load_records
from angiolift.cohort.results import Product, set_aside
from angiolift.errors import InputError
from angiolift.files import absolute


@dataclass
class Ledger(Stored):
    """What no scan's record holds.

    Attributes:
        tables: The fingerprint of each; None while it is being written.
        failures: The name, source, cause, conflict and absolute path of each scan that failed.
        sources: By name, the paths that the records of version 0.1.0 lack.
    """

    tables: dict[str, str | None]
    failures: list[dict[str, str]] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)


class OutputFolder:
    def __init__(self, path: Path, product: Product) -> None:
        self.path, self.product = path, product
        # Hidden names, which no scan has.
        self._lock = FileLock(path / RECORDS_FOLDER / ".lock", thread_local=False)
        self._ledger_path = path / RECORDS_FOLDER / ".ledger"
        self._ledger = self._load_ledger()

    def places(self) -> dict[str, str]:
        """Where each recorded scan came from, by name. Refuses the folder of another command."""
        records = load_records(self.path)
        commands = {record.command for record in records.values()}
        if commands and self.product.command not in commands:
            raise InputError(f"{self.path}: holds the results of `{commands.pop()}`; give another output")
        return {name: self._place(name, record) for name, record in records.items()}

    def open(self, *, overwrite: bool) -> None:
        """Refuses, with nothing changed, a folder that is in use or whose tables are someone's work."""
        if not overwrite:
            self._refuse_users_tables()
        self._ledger_path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"{self.path}: another run is writing here; wait, or give another output"
            ) from None
        self._ledger = Ledger.load(self._ledger_path) or self._ledger
        for name in self.product.tables:
            if self._is_edited(name):
                set_aside(self.path, name, self.product.fingerprint_of(self.path / name))
        self._ledger.save(self._ledger_path)

    def remove_tables(self) -> None:
        """Call before replacing what they describe: a run may be killed before it writes new ones."""
        for name in self.product.tables:
            (self.path / name).unlink(missing_ok=True)

    def claim_tables(self) -> None:
        self._ledger.tables |= dict.fromkeys(self.product.tables)
        self._ledger.save(self._ledger_path)

    def with_earlier(self, outcomes: Sequence[Outcome], source: Path) -> list[Outcome]:
        """The outcomes of a run over `source`, and all else that the folder holds, in order of name."""
        records, listed = load_records(self.path), []
        scans = {records[one.name].scan for one in outcomes if not one.cause}
        for outcome in outcomes:
            record = None if outcome.conflict == "namesake" else records.pop(outcome.name, None)
            # A run that refuses to replace a finished scan must not take its measures from the table.
            is_refused = outcome.status == "failed" and not outcome.conflict
            standing = self._standing(outcome.name, record) if record and is_refused else None
            listed.append(replace(outcome, row=standing.row) if standing else outcome)
        changed = {failure["name"] for failure in self._ledger.failures if failure["conflict"] == "changed"}
        for name, record in records.items():
            is_renamed = record.scan in scans and record.place and not os.path.lexists(record.place)
            if not (is_renamed or name in changed) and (standing := self._standing(name, record)):
                listed.append(standing)
        listed += self._other_failures(listed, outcomes, absolute(source))
        if {outcome.is_outdated for outcome in listed if outcome.status != "failed"} == {True, False}:
            listed = [_warned(one, EARLIER_WEIGHTS) if one.is_outdated else one for one in listed]
        return sorted(listed, key=lambda outcome: outcome.name.split("/"))

    def close(self, *, tables_are_written: bool) -> None:
        try:
            if tables_are_written:
                names = self.product.tables
                self._ledger.tables |= {name: self.product.fingerprint_of(self.path / name) for name in names}
                self._ledger.save(self._ledger_path)
        finally:
            self._lock.release()

    def _place(self, name: str, record: Record) -> str:
        source = self._ledger.sources.get(name)
        return record.place or (str(absolute(Path(source))) if source else "")

    def _standing(self, name: str, record: Record) -> Outcome | None:
        """An earlier run's outcome, for as long as the first of its files is there."""
        found = {key: self.product.fingerprint_of(self.path / key) for key in record.outputs}
        if record.row is None or next(iter(found.values()), "") == ABSENT:
            return None
        source = record.source or self._ledger.sources.get(name, "")
        outcome = Outcome(name, source, "skipped", record.row, is_outdated=self.product.outdates(record))
        edited = [
            key for key in found if found[key] != ABSENT and record.expected(key) not in (None, found[key])
        ]
        return _warned(outcome, f"{edited[0]} was edited after this row was made") if edited else outcome

    def _other_failures(
        self, listed: Sequence[Outcome], run: Sequence[Outcome], source: Path
    ) -> list[Outcome]:
        """Failures of earlier runs that this one did not try again. Notes this run's for the next."""
        names = {outcome.name for outcome in listed}
        others = [
            failure
            for failure in self._ledger.failures
            if failure["name"] not in names
            and os.path.lexists(failure["path"])
            and not Path(failure["path"]).is_relative_to(source)
        ]
        self._ledger.failures = others + [_failure(one.as_row(), one.conflict) for one in run if one.cause]
        return [Outcome(one["name"], one["source"], "failed", cause=one["cause"]) for one in others]

    def _refuse_users_tables(self) -> None:
        for name in self.product.tables:
            if (path := self.path / name).exists() and self._ledger.tables.get(name, ABSENT) == ABSENT:
                cause = f"already exists, and is not from a {self.product.command} run"
                raise InputError(f"{path}: {cause}; move it, or pass --overwrite")
            if self._is_edited(name):
                raise InputError(f"{path}: was edited, and each run writes it anew; rename it, and run again")

    def _is_edited(self, table: str) -> bool:
        written = self._ledger.tables.get(table)
        return bool(written) and self.product.fingerprint_of(self.path / table) not in (written, ABSENT)

    def _load_ledger(self) -> Ledger:
        if ledger := Ledger.load(self._ledger_path):
            return ledger
        rows = first_release.its_rows(self.path)
        return Ledger(
            dict.fromkeys(first_release.its_tables(self.path)),
            [_failure(row) for row in rows if row["cause"]],
            {row["name"]: row["source"] for row in rows},
        )


def _failure(row: dict[str, str], conflict: str = "") -> dict[str, str]:
    told = {key: row[key] for key in ("name", "source", "cause")}
    return told | {"conflict": conflict, "path": str(absolute(Path(row["source"])))}


def _warned(outcome: Outcome, warning: str) -> Outcome:
    return replace(outcome, row=outcome.row | {"warnings": [*outcome.row.get("warnings", ()), warning]})
