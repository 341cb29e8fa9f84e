"""Intensities that mean the same in every scan, whatever its scale and offset."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from angiolift.chunks import allocate

AIR = -2 * math.log(2)  # What no signal becomes. Typical tissue becomes 0.
_SAMPLES = 200_000
_TILE = (56, 40, 160)  # Small enough to be transposed within the cache.
_BLOOD = 4.0  # Typical of an artery, in units of tissue.
_MOST_VESSEL_VOXELS, _MOST_VESSEL_SHARE = 60_000, 0.35  # In a crop.
_SPARSE = (0.05, 0.1)  # Signal that fills so little of its box is blood: the background was set to zero.
_KNEE, _RAMP = 0.9, 0.07  # Compression and interpolation spread clipped values below the top of the range.


@dataclass(frozen=True)
class Levels:
    """The stored values of no signal and of typical tissue, and how to undo clipping.

    Values from nine tenths of the way up to `ceiling` are raised, and `ceiling` itself by `clipped_off`.
    """

    floor: float
    tissue: float
    ceiling: float = math.inf
    clipped_off: float = 0.0


def lattice_step(volume: np.ndarray) -> int:
    """The stride, along each axis, of a sample that is enough for statistics."""
    return max(1, round((volume.size / _SAMPLES) ** (1 / 3)))


def measure_levels(voxels: np.ndarray, known_tissue: float | None = None) -> Levels:
    """Estimate the levels from a lattice of voxels, ignoring those that are not finite."""
    step = lattice_step(voxels)
    for sample in (voxels[::step, ::step, ::step], voxels):  # A lattice can miss all there is.
        values = sample.astype(np.promote_types(sample.dtype, np.float32)).ravel("K")
        values = values[np.isfinite(values)]
        values.sort()
        # Below the very lowest values lies only the ringing of interpolation.
        floor = values[(len(values) - 1) // 1000] if len(values) else 0
        signal = values[values.searchsorted(floor, "right") :] - floor  # Padding then counts for nothing.
        if len(signal):
            tissue = known_tissue or _tissue(signal, len(signal) * voxels.size / sample.size)
            if not known_tissue and len(signal) < _SPARSE[1] * sample.size:
                if tissue == signal[-1]:  # No tissue is so flat: these are vessels, drawn on their tissue.
                    return Levels(float(floor) - tissue / (_BLOOD - 1), float(floor))
                tissue /= float(np.interp(_share_of_box(sample > floor), _SPARSE, (_BLOOD, 1)))
            ceiling = float(floor) + float(signal[-1])
            return Levels(float(floor), float(floor) + tissue, ceiling, _clipped_off(signal, tissue))
    return Levels(0.0, math.inf)


def _tissue(signal: np.ndarray, voxel_count: float) -> float:
    """The level of tissue, among sorted values that stand for `voxel_count` voxels."""
    bright = _upper_median(signal)
    # In a tight crop that may be the vessel, so look below all the voxels that a vessel could fill.
    vessel_share = min(_MOST_VESSEL_VOXELS / voxel_count, _MOST_VESSEL_SHARE)
    below = signal[int((1 - vessel_share) * len(signal))]
    if below >= bright:
        return bright
    without_vessel = _upper_median(signal[: signal.searchsorted(2 * below)])
    return max(without_vessel, bright / _BLOOD)  # What lies below may be bone or air.


def _upper_median(signal: np.ndarray) -> float:
    """The median of the sorted values that reach their mean, which leaves out air."""
    first = min(int(signal.searchsorted(signal.dtype.type(signal.mean(dtype=np.float64)))), len(signal) - 1)
    return float(signal[(first + len(signal) - 1) // 2] / 2 + signal[(first + len(signal)) // 2] / 2)


def _share_of_box(region: np.ndarray) -> float:
    """How much of its bounding box a region fills."""
    spans = (np.flatnonzero(region.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return np.count_nonzero(region) / math.prod(int(span[-1] - span[0]) + 1 for span in spans)


def _clipped_off(signal: np.ndarray, tissue: float) -> float:
    """What the top value lacks of blood's level, if values pile up there. Clipped blood looks like fat."""
    top = float(signal[-1])
    starts = signal.searchsorted(np.array([0.96 * top, 0.98 * top], signal.dtype))
    below, at_top = starts[1] - starts[0], len(signal) - starts[1]
    piled_up = np.interp((at_top - below) / math.sqrt(at_top + below), (3, 6), (0, 1))
    above_tissue = np.interp(top / tissue, (1.3, 1.6), (0, 1))  # A lower ceiling cuts into tissue itself.
    return float(piled_up * above_tissue * max(_BLOOD * tissue - top, 0))


def normalise(voxels: Tensor, levels: Levels, flipped: Sequence[int] = ()) -> Tensor:
    """Map tissue to 0 and the floor, with NaN and infinity, to `AIR`, on a logarithmic scale.

    The result is contiguous float32, however `voxels` lies in memory, with the axes `flipped` reversed.
    """
    result = allocate(voxels.shape, voxels.new_empty(0, dtype=torch.float32))
    gain = 0.5 / (levels.tissue - levels.floor)
    for source, target in zip(_tiles(voxels), _tiles(result, flipped), strict=True):
        part = source.to(torch.float32, copy=True).sub_(levels.floor).mul_(gain)
        if source.is_floating_point():
            part.nan_to_num_(0, 0, 0)
        if levels.clipped_off:
            top = gain * (levels.ceiling - levels.floor)
            part.add_((part / top - _KNEE).clamp_(0, _RAMP), alpha=gain * levels.clipped_off / _RAMP)
        part.clamp_(min=0).add_(0.5).log_().mul_(2)
        target.copy_(part.flip(*flipped) if flipped else part)
    return result


def _tiles(volume: Tensor, backwards: Sequence[int] = ()) -> list[Tensor]:
    """Along the axes `backwards`, they are counted off from the far end."""
    tiles = [volume]
    if volume.is_cpu:
        for axis, (side, size) in enumerate(zip(volume.shape, _TILE, strict=True)):
            step = -1 if axis in backwards else 1
            sizes = [min(size, side - start) for start in range(0, side, size)][::step]
            tiles = [part for tile in tiles for part in tile.split(sizes, axis)[::step]]
    return tiles
