"""What a piece of work costs in memory."""

import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import psutil
import torch

_POLL_SECONDS = 0.0005


def in_new_process[T](function: Callable[..., T], *arguments: Any) -> T:
    """A process keeps memory that it has once used, and that would hide the next peak."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_bytes(work: Callable[[], object], device: str = "cpu") -> int:
    """The most memory that `work` adds: resident in this process, or else allocated on the GPU."""
    if device.startswith("cuda"):
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(_POLL_SECONDS):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        work()
    finally:
        done.set()
    return max(sizes) - sizes[0]
