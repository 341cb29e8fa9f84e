"""Fetching the next items while the caller computes on this one."""

import atexit
import gc
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS = max(1, min(4, (os.cpu_count() or 1) // 2))


def collect_rarely() -> None:
    """For a process of our own: searching torch's and SciPy's many objects for cycles is slow."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], *, threads: int, ahead: int
) -> Iterator[Result]:
    """`map`, in threads. Unlike an executor's own, it holds at most `ahead` results, of endless items too."""
    pool = ThreadPoolExecutor(threads)
    try:
        submitted = (pool.submit(function, item) for item in items)
        waiting = deque(islice(submitted, ahead))
        while waiting:
            result = waiting.popleft().result()
            waiting.extend(islice(submitted, 1))
            yield result
    finally:
        pool.shutdown(cancel_futures=True)
