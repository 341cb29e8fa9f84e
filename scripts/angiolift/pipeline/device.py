"""Where the network runs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from angiolift.errors import InputError
from angiolift.ranks import own_device


def choose_device(device: torch.device | str | None = None) -> torch.device:
    """The device asked for; by default a GPU that works, else the CPU. Under torchrun, this process's GPU."""
    if device is None and not torch.cuda.is_available():
        return torch.device("cpu")
    name = own_device(str(device or "cuda"))
    if (fault := _fault_of(name)) is None:
        return torch.device(name)
    if device is not None:
        raise InputError(f"device {device} is not available here; use cpu, or cuda with a GPU that works")
    logging.getLogger(__name__).warning("Using the CPU: this build of torch cannot use the GPU (%s)", fault)
    return torch.device("cpu")


@contextmanager
def leaving_cores(count: int) -> Iterator[None]:
    """Torch's threads wait for one another, so none should share a core with other work."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads - count))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _fault_of(device: str) -> str | None:
    """A GPU may be listed, and even allocate, where torch has no kernels for it."""
    try:
        torch.ones(2, device=device).sum().item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        return str(error).partition("\n")[0]
    return None
