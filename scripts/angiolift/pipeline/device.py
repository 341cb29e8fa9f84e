"""Where the network runs."""

import logging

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


def _fault_of(device: str) -> str | None:
    """A GPU may be listed, and even allocate, where torch has no kernels for it."""
    try:
        torch.ones(2, device=device).sum().item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        return str(error).partition("\n")[0]
    return None
