"""The loop over a cohort: threads read ahead and write behind, while the caller's thread computes."""

import glob
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from tqdm import tqdm

from angiolift import ranks
from angiolift.cohort.jobs import Job, find_cohort, name_jobs
from angiolift.cohort.records import Record, fingerprint, load_record, record_path
from angiolift.errors import InputError
from angiolift.threads import THREADS, map_ahead

Row = dict[str, Any]  # what is kept of a scan, as JSON; "warnings" and "notes" are lists of strings


@dataclass(frozen=True)
class Outcome:
    job: Job
    status: Literal["done", "skipped", "failed"]  # skipped: finished by an earlier run, whose `row` this is
    row: Row = field(default_factory=dict)
    cause: str = ""

    def as_row(self) -> Row:
        start = {"name": self.job.name, "source": str(self.job.source), "status": self.status}
        return {**start, **self.row, "cause": self.cause}


class Cohort:
    """One run over the scans of `source` into the folder `output`. Building it writes nothing.

    Args:
        recipe: What else decides the outputs (the model's digest, options), as JSON values.
        outputs: The files, inside `output`, that a job writes.
        inputs: The files or folders that a job reads.
        scans: The scans, if they are not all those of `source`.
        overwrite: Do every scan again. Without it, a scan that is finished is skipped, and one whose
            outputs exist for any other reason fails.
    """

    def __init__(
        self,
        source: Path,
        output: Path,
        *,
        recipe: dict[str, Any],
        outputs: Callable[[Job], Sequence[Path]],
        inputs: Callable[[Job], Sequence[Path]] = lambda job: [job.source],
        scans: Sequence[Path] | None = None,
        overwrite: bool = False,
    ) -> None:
        self.output, self.recipe, self.overwrite = output, recipe, overwrite
        self.outputs, self.inputs = outputs, inputs
        self.jobs = name_jobs(find_cohort(source) if scans is None else scans, source)
        self._refuse_clashes(source)
        self._outcomes: list[Outcome] = []
        self._fingerprints: dict[Job, str] = {}
        self._writers = ThreadPoolExecutor(THREADS)
        self._writing: deque[Future[None]] = deque()

    def run(
        self,
        read: Callable[[Job], Any],
        compute: Callable[[Job, Any], Any],
        write: Callable[[Job, Any], Row],
    ) -> list[Outcome]:
        """Each step takes the result of the one before. `write` must replace any file that is there."""
        for job, data in self.read_ahead(read):
            with self.surviving(job):
                self.write_behind(job, partial(write, job, compute(job, data)))
        return self.finish()

    def read_ahead(self, read: Callable[[Job], Any]) -> Iterator[tuple[Job, Any]]:
        """This rank's unfinished jobs that could be read, each with its data."""
        share = ranks.own_share(self.jobs)
        hidden = True if ranks.rank() else None  # None: shown on a terminal only
        loaded = map_ahead(partial(self._read, read=read), share, threads=THREADS, ahead=THREADS)
        return filter(None, tqdm(loaded, total=len(share), unit="scan", disable=hidden))

    @contextmanager
    def surviving(self, job: Job) -> Iterator[None]:
        """Whatever goes wrong with one scan is listed at the end, and the rest go on."""
        try:
            yield
        except Exception as error:
            self._outcomes.append(Outcome(job, "failed", cause=_cause(job, error)))

    def write_behind(self, job: Job, write: Callable[[], Row]) -> None:
        if len(self._writing) >= THREADS:
            self._writing.popleft().result()
        self._writing.append(self._writers.submit(self._write, job, write))

    def finish(self) -> list[Outcome]:
        """Every rank's outcomes, in the cohort's order, on rank 0; none on the other ranks."""
        while self._writing:
            self._writing.popleft().result()
        outcomes = {outcome.job.name: outcome for outcome in ranks.gather(self._outcomes)}
        return [] if ranks.rank() else [outcomes[job.name] for job in self.jobs]

    def _refuse_clashes(self, source: Path) -> None:
        if self.output.exists() and not self.output.is_dir():
            raise InputError(f"{self.output}: is a file, but the output of a cohort is a folder")
        if self.output.resolve() == source.resolve():
            raise InputError(f"{self.output}: is also the input; give another folder for the output")
        taken = {path.resolve(): f"the input {path}" for job in self.jobs for path in self.inputs(job)}
        for job in self.jobs:
            for path in self.outputs(job):
                if (place := path.resolve()) in taken:
                    raise InputError(f"{path}: would replace {taken[place]}; give another output or name")
                taken[place] = f"the result for {job.source}"

    def _read(self, job: Job, read: Callable[[Job], Any]) -> tuple[Job, Any] | None:
        with self.surviving(job):
            if not self.overwrite and (row := self._finished_row(job)) is not None:
                self._outcomes.append(Outcome(job, "skipped", row))
                return None
            data = read(job)
            self._fingerprints[job] = fingerprint(self.inputs(job), without=self.output)
            return job, data
        return None

    def _finished_row(self, job: Job) -> Row | None:
        """None if there is work to do; raises if that work would replace something."""
        outputs = self.outputs(job)
        existing = [path for path in outputs if path.exists()]
        if not existing:
            return None
        record = load_record(record_path(self.output, job.name))
        if record is None or any(self._key(path) not in record.outputs for path in existing):
            why = "exists"
        elif record.recipe != self.recipe:
            why = "was made with another model or other options"
        elif record.inputs != fingerprint(self.inputs(job), without=self.output):
            why = "was made before its input changed"
        elif any(record.outputs[self._key(path)] not in (None, fingerprint([path])) for path in existing):
            why = "was edited after it was made"
        else:
            whole = all(path.exists() and record.outputs[self._key(path)] for path in outputs)
            return record.row if whole else None
        raise InputError(f"{existing[0]} {why}; move it, or pass --overwrite")

    def _write(self, job: Job, write: Callable[[], Row]) -> None:
        with self.surviving(job):
            outputs, path = self.outputs(job), record_path(self.output, job.name)
            earlier = load_record(path)
            if earlier and earlier.row is None:
                _remove_partial_files(outputs)
            # Claim first: a kill between an output and its record must not leave a stranger's file.
            claimed = [*(earlier.outputs if earlier else ()), *map(self._key, outputs)]
            record = Record(self._fingerprints[job], self.recipe, dict.fromkeys(claimed))
            record.save(path)
            record.row = write()
            record.outputs.update({self._key(output): fingerprint([output]) for output in outputs})
            record.save(path)
            self._outcomes.append(Outcome(job, "done", record.row))

    def _key(self, path: Path) -> str:
        return path.relative_to(self.output).as_posix()


def report_outcomes(outcomes: Sequence[Outcome], table: Path) -> None:
    """Print each warning and failure, and a count. Raises InputError if any scan failed."""
    for outcome in outcomes:
        for note in outcome.row.get("notes", ()):
            print(f"{outcome.job.source}: {note}")
        for warning in outcome.row.get("warnings", ()):
            print(f"warning: {outcome.job.source}: {warning}", file=sys.stderr)
        if outcome.cause:
            print(f"failed: {outcome.cause}", file=sys.stderr)
    counts = Counter(outcome.status for outcome in outcomes)
    summary = f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed; see {table}"
    if counts["failed"]:
        raise InputError(summary)
    print(summary)


def _cause(job: Job, error: BaseException) -> str:
    error = first_cause(error)
    text = str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"
    text = " ".join(text.split("\n")[:2])
    return text if str(job.source) in text else f"{job.source}: {text}"


def first_cause(error: BaseException) -> BaseException:
    """The error inside the RuntimeErrors that MONAI wraps around whatever a component raises."""
    while type(error) is RuntimeError and error.__cause__ is not None:
        error = error.__cause__
    return error


def _remove_partial_files(outputs: Sequence[Path]) -> None:
    """What `atomic_path` could not clear away, because its process was killed."""
    for output in outputs:
        for leftover in output.parent.glob(f".partial-????????-{glob.escape(output.name[-64:])}"):
            leftover.unlink()
