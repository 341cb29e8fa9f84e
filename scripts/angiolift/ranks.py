"""Sharing work between the processes that torchrun starts. Alone, a process is rank 0 of 1."""

import atexit
import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if _world_size() > 1 else 0


def own_device(device: str | None) -> str | None:
    """Under torchrun, "the GPU" means this process's own."""
    if _world_size() == 1 or device not in (None, "cuda"):
        return device
    import torch

    gpus = torch.cuda.device_count()
    return f"cuda:{int(os.environ['LOCAL_RANK']) % gpus}" if gpus else device


def own_share(items: Sequence[T]) -> list[T]:
    """Waits for every rank, so that none writes into a folder that another is still listing."""
    gather([])
    return list(items[rank() :: _world_size()])


def gather(items: list[T]) -> list[T]:
    """The items of all ranks."""
    if _world_size() == 1:
        return items
    import torch.distributed as dist

    if not dist.is_initialized():
        # Only small records travel, so gloo serves GPUs too. One rank may finish hours after another.
        dist.init_process_group("gloo", timeout=timedelta(days=7))
        atexit.register(dist.destroy_process_group)  # Its threads must end before the interpreter does.
    shares: list[Any] = [None] * _world_size()
    dist.all_gather_object(shares, items)
    return [item for share in shares for item in share]


def _world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))
