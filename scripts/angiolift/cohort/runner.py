"""The loop over a cohort: threads read ahead and write behind, while the caller's thread computes."""

import errno
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from angiolift import ranks
from angiolift.cohort.folder import OutputFolder
from angiolift.cohort.jobs import Job, name_jobs
from angiolift.cohort.outcomes import Outcome
from angiolift.cohort.records import Row
from angiolift.cohort.results import ConflictError, Product, Results
from angiolift.cohort.workers import Workers
from angiolift.errors import InputError, describe
from angiolift.files import refuse_file_as_folder
from angiolift.io import ScanSource
from angiolift.threads import THREADS, map_ahead


class Cohort:
    """One run over `scans`, which were found in `source`, into the folder `output`.

    Building it writes nothing. Run it, and write its tables, inside `with cohort:`.

    Args:
        root: The folder that the scans' names mirror, if it is not `source`.
        overwrite: Do every scan again. Without it, a scan that is finished is skipped, and one whose
            outputs exist for any other reason fails.
        has_workers: Whether the writing step hands its work to `workers`.
    """

    def __init__(
        self,
        source: Path,
        scans: Sequence[ScanSource],
        output: Path,
        product: Product,
        *,
        root: Path | None = None,
        overwrite: bool = False,
        has_workers: bool = False,
    ) -> None:
        self.source, self.output, self.product, self.overwrite = source, output, product, overwrite
        refuse_file_as_folder(output)
        if output.resolve() == source.resolve():
            raise InputError(f"{output}: is also the input; give another folder for the output")
        self._folder = OutputFolder(output, product)
        self.jobs = name_jobs(scans, root or source, self._folder.places())
        self._refuse_clashes()
        self._outcomes: list[Outcome] = []
        self._results: dict[str, Results] = {}
        self._full_disk: list[str] = []
        self._is_finished = False
        self.workers = Workers(len(self.jobs) * has_workers)
        self._most_writing = self.workers.count + 1 if self.workers.count else THREADS
        self._writers = ThreadPoolExecutor(self._most_writing)
        self._writing: deque[Future[None]] = deque()

    def __enter__(self) -> Self:
        """Rank 0 holds the folder for all ranks, and they share its refusal."""
        faults = []
        try:
            if not ranks.rank():
                self._folder.open(overwrite=self.overwrite)
        except (InputError, OSError) as error:
            self._folder.close(tables_are_written=False)
            faults.append(describe(error))
        if faults := ranks.gather(faults):
            raise InputError(faults[0])
        return self

    def __exit__(self, *_: object) -> None:
        self._writers.shutdown()
        self.workers.close()
        if not ranks.rank():
            self._folder.close(tables_are_written=self._is_finished)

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
        jobs = takewhile(lambda job: not self._full_disk, share)
        loaded = map_ahead(partial(self._read, read=read), jobs, threads=THREADS, ahead=THREADS)
        return filter(None, tqdm(loaded, total=len(share), unit="scan", disable=hidden))

    @contextmanager
    def surviving(self, job: Job) -> Iterator[None]:
        """Whatever goes wrong with one scan is listed at the end, and the rest go on."""
        try:
            yield
        except Exception as raised:
            error, source = first_cause(raised), str(job.source.path)
            cause = " ".join(line.strip() for line in describe(error).splitlines())
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                self._full_disk.append(cause)
            cause = cause if source in cause else f"{source}: {cause}"
            conflict = error.conflict if isinstance(error, ConflictError) else ""
            self._outcomes.append(Outcome(job.name, source, "failed", cause=cause, conflict=conflict))

    def write_behind(self, job: Job, write: Callable[[], Row]) -> None:
        if len(self._writing) >= self._most_writing:
            self._writing.popleft().result()
        self._writing.append(self._writers.submit(self._write, job, write))

    def finish(self) -> list[Outcome]:
        """Every rank's outcomes, in the cohort's order, on rank 0; none on the other ranks."""
        while self._writing:
            self._writing.popleft().result()
        if full_disk := ranks.gather(self._full_disk):
            raise InputError(f"{full_disk[0]}; make room and run again, which keeps the finished scans")
        outcomes = {outcome.name: outcome for outcome in ranks.gather(self._outcomes)}
        if ranks.rank():
            return []
        self._folder.claim_tables()
        self._is_finished = True
        return [outcomes[job.name] for job in self.jobs]

    def with_earlier(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """What the folder's tables list: this run's scans, and all that earlier runs left."""
        return self._folder.with_earlier(outcomes, self.source)

    def _refuse_clashes(self) -> None:
        jobs = [job for job in self.jobs if not job.source.fault]
        inputs = (path for job in jobs for path in (job.source.path, *self.product.given(job)))
        taken = {path.resolve(): f"the input {path}" for path in inputs}
        for job in jobs:
            for path in self.product.outputs(job):
                if (place := path.resolve()) in taken:
                    raise InputError(f"{path}: would replace {taken[place]}; give another output or name")
                taken[place] = f"the result for {job.source.path}"

    def _read(self, job: Job, read: Callable[[Job], Any]) -> tuple[Job, Any] | None:
        with self.surviving(job):
            if job.source.fault:
                raise InputError(job.source.fault)
            results = Results(self.output, job, self.product)
            if not self.overwrite and (finished := results.finished()):
                self._outcomes.append(finished)
                return None
            data = read(job)
            results.check_inputs_unchanged()
            self._results[job.name] = results
            return job, data
        return None

    def _write(self, job: Job, write: Callable[[], Row]) -> None:
        with self.surviving(job):
            results = self._results.pop(job.name)
            if results.earlier and not results.continues_earlier:
                self._folder.remove_tables()
            row = results.replace_with(write)
            self._outcomes.append(Outcome(job.name, str(job.source.path), "done", row))


def first_cause(error: BaseException) -> BaseException:
    """The error inside the RuntimeErrors that MONAI wraps around whatever a component raises."""
    while type(error) is RuntimeError and error.__cause__ is not None:
        error = error.__cause__
    return error
