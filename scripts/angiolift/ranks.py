"""Sharing work between the processes that torchrun starts. Alone, a process is rank 0 of 1."""

import atexit
import gc
import os
from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from typing import Any

_LONGEST_WAIT = timedelta(days=7)  # One rank may finish a cohort hours after another.


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if world_size() > 1 else 0


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def own_device(device: str) -> str:
    """Under torchrun, "the GPU" means this process's own."""
    if world_size() == 1 or device != "cuda":
        return device
    import torch

    gpus = torch.cuda.device_count()
    return f"cuda:{int(os.environ['LOCAL_RANK']) % gpus}" if gpus else device


def own_share[T](items: Sequence[T]) -> list[T]:
    """Waits for every rank, so that none writes into a folder that another is still listing."""
    wait_for_all()
    return list(items[rank() :: world_size()])


def wait_for_all() -> None:
    gather([])


def gather[T](items: list[T]) -> list[T]:
    """The items of all ranks."""
    if world_size() == 1:
        return items
    import torch.distributed as dist

    shares: list[Any] = [None] * world_size()
    dist.all_gather_object(shares, items, _group())
    return [item for share in shares for item in share]


@cache
def _group() -> Any:
    """Only small records travel, so gloo serves GPUs too."""
    import torch.distributed as dist

    if not dist.is_initialized():
        dist.init_process_group("gloo", timeout=_LONGEST_WAIT)
    atexit.register(_leave)
    return dist.new_group(backend="gloo", timeout=_LONGEST_WAIT)


def _leave() -> None:
    """A thread of gloo's that frees a tensor while Python exits aborts the process, so all must end first.

    They end when nothing refers to their group. DDP does, from cycles that only the collector clears.
    """
    import torch.distributed as dist

    if dist.is_initialized():
        dist.destroy_process_group()
    _group.cache_clear()
    gc.collect()
