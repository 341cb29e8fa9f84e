"""Intensities that mean the same in every scan, whatever its scale and offset."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from angiolift.chunks import allocate

AIR = -2 * math.log(2)  # What no signal becomes. Typical tissue becomes 0.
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
        # Below the very lowest values lies only the ringing of interpolation.
        floor = float(np.quantile(values, 0.001, method="lower")) if values.size else 0.0
        signal = values[values > floor]  # Padding, however much, then counts for nothing.
        if signal.size:
            return Levels(floor, float(np.median(signal[signal >= min(signal.mean(), signal.max())])))
    return Levels(0.0, math.inf)


def normalise(voxels: Tensor, levels: Levels) -> Tensor:
    """Map tissue to 0 and the floor, with NaN and infinity, to `AIR`, on a logarithmic scale.

    The result is contiguous float32, however `voxels` lies in memory.
    """
    result = allocate(voxels.shape, voxels.new_empty(0, dtype=torch.float32))
    # Pieces that hold the fastest axis of both tensors whole are transposed within the cache.
    axis = 0 if voxels.stride(0) > voxels.stride(1) else 1
    thickness = voxels.shape[axis]
    if voxels.is_cpu:
        thickness = max(1, _CHUNK_VOXELS * thickness // voxels.numel())
    for source, target in zip(voxels.split(thickness, axis), result.split(thickness, axis), strict=True):
        part = (
            source.to(torch.float32, copy=True).sub_(levels.floor).mul_(0.5 / (levels.tissue - levels.floor))
        )
        if source.is_floating_point():
            part.nan_to_num_(0, 0, 0)
        target.copy_(part.clamp_(min=0).add_(0.5).log_().mul_(2))
    return result
