"""Work on large tensors piece by piece, so that temporaries stay in the CPU's cache."""

import sys
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

_GPU_FACTOR = 256  # A GPU wants few, large launches.


def allocate(shape: tuple[int, ...], like: Tensor) -> Tensor:
    """An uninitialised tensor. NumPy asks the kernel for huge pages, which fill several times faster."""
    if like.is_cpu and not torch.compiler.is_exporting():
        size = int(np.prod(shape)) * like.element_size()
        if size:
            return torch.from_numpy(np.empty(size, np.uint8)).view(like.dtype).view(shape)
    return like.new_empty(shape)


def rows_on_device(rows: int, like: Tensor) -> int:
    """The chunk size for `like`'s device, given that for a CPU."""
    return max(rows, 1) * (1 if like.is_cpu else _GPU_FACTOR)


def in_chunks(
    function: Callable[..., tuple[Tensor, ...]], *inputs: Tensor, rows: int, most: int = sys.maxsize
) -> tuple[Tensor, ...]:
    """`function(*inputs)`, for a function that treats each row alone and returns as many rows.

    A CPU takes `rows` at a time, and no device more than `most`.
    """
    if torch.compiler.is_exporting() or torch.is_grad_enabled():
        return function(*inputs)
    total = len(inputs[0])
    rows = min(rows_on_device(rows, inputs[0]), most)
    if total <= rows:
        return function(*inputs)
    outputs: tuple[Tensor, ...] = ()
    for start in range(0, total, rows):
        parts = function(*(tensor[start : start + rows] for tensor in inputs))
        outputs = outputs or tuple(allocate((total, *part.shape[1:]), part) for part in parts)
        for output, part in zip(outputs, parts, strict=True):
            output[start : start + rows] = part
    return outputs
