"""Fetching the next items while the caller computes on this one."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

THREADS = max(1, min(4, (os.process_cpu_count() or 1) // 2))


def map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, threads: int, ahead: int
) -> Iterator[Result]:
    """`map`, in threads. It holds at most `ahead` results, and its threads end when it is dropped."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(function, items, buffersize=ahead)
    finally:
        pool.shutdown(cancel_futures=True)
