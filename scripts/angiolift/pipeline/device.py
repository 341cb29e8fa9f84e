"""Where the network runs."""

import torch

from angiolift.errors import InputError


def choose_device(device: torch.device | str | None = None) -> torch.device:
    """The device asked for; by default CUDA where there is one, else the CPU."""
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
        torch.zeros(1, device=chosen)
    except (RuntimeError, AssertionError, TypeError, ImportError):
        raise InputError(f"device {device} is not available here; use cpu, or cuda with a GPU") from None
    return chosen
