"""Intensities that mean the same in every scan, whatever its scale and offset."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from angiolift.chunks import in_chunks

_SAMPLES = 200_000
_CHUNK_VOXELS = 1 << 18


@dataclass(frozen=True)
class Levels:
    """The stored values of no signal and of typical tissue."""

    floor: float
    tissue: float


def measure_levels(voxels: np.ndarray) -> Levels:
    """Estimate the levels from a lattice of voxels, ignoring those that are not finite."""
    step = max(1, int((voxels.size / _SAMPLES) ** (1 / 3)))
    for sample in (voxels[::step, ::step, ::step], voxels):  # A lattice can miss all there is.
        values = sample[np.isfinite(sample)].astype(np.float64)
        if values.size and values.min() < values.max():
            # Below the very lowest values lies only the ringing of interpolation.
            floor = np.quantile(values, 0.001)
            bright = values[values > max(values.mean(), floor)]
            if bright.size:
                return Levels(float(floor), float(np.median(bright)))
    return Levels(0.0, math.inf)


def normalise(voxels: Tensor, levels: Levels) -> Tensor:
    """Map tissue to 0 and the floor, with NaN and infinity, to -2 log 2, on a logarithmic scale."""
    scale = 0.5 / (levels.tissue - levels.floor)

    def convert(part: Tensor) -> tuple[Tensor]:
        linear = part.to(torch.float32, copy=True).sub_(levels.floor).mul_(scale)
        if part.is_floating_point():
            linear.nan_to_num_(0, 0, 0)
        return (linear.clamp_(min=0).add_(0.5).log_().mul_(2).contiguous(),)

    with torch.no_grad():
        return in_chunks(convert, voxels, rows=_CHUNK_VOXELS // voxels[0].numel())[0]
