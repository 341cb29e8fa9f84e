"""What the benchmarks share."""

import io
import logging
import statistics
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout

import torch

from angiolift.cli import main


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median wall time of `repeats` calls. Warm up first, where that matters."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def seconds_each(works: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """Medians of calls made in turn, so that a change in the machine's load meets all alike."""
    rounds = [[seconds(work, 1) for work in works] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def command(*arguments: object) -> None:
    """The `angiolift` command, in this process."""
    main([str(argument) for argument in arguments])


@contextmanager
def quietly() -> Iterator[None]:
    logging.disable(logging.WARNING)
    with (
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        yield
    logging.disable(logging.NOTSET)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
