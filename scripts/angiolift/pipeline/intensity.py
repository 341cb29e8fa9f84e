"""Intensities that mean the same in every scan, whatever its scale and offset."""

from collections.abc import Sequence

import torch
from torch import Tensor

from angiolift.chunks import allocate
from angiolift.pipeline.levels import Levels

_TILE = (112, 80, 160)  # Small enough to be transposed within the cache.
_RAMP = 0.7  # The share of the spread below the ceiling over which clipped values are raised.


def normalised_values(values: Tensor, levels: Levels) -> Tensor:
    """Map tissue to 0 and the floor, with NaN and infinity, to `AIR`, on a logarithmic scale, in float32."""
    slope = 1 - levels.softness
    gain = slope / (levels.tissue - levels.floor)
    result = values.to(torch.float32, copy=True).sub_(levels.floor).mul_(gain)
    if values.is_floating_point():
        result.nan_to_num_(0, 0, 0)
    if levels.clipped_off:
        top = gain * (levels.ceiling - levels.floor)
        knee, ramp = 1 - levels.spread, _RAMP * levels.spread
        result.add_((result / top - knee).clamp_(0, ramp), alpha=gain * levels.clipped_off / ramp)
    result.clamp_(min=slope * levels.least)
    return (result.add_(levels.softness) if levels.softness else result).log_().mul_(levels.power)


def normalise(voxels: Tensor, levels: Levels, flipped: Sequence[int] = ()) -> Tensor:
    """A whole volume's: contiguous, however `voxels` lies in memory, with the axes `flipped` reversed."""
    result = allocate(voxels.shape, voxels.new_empty(0, dtype=torch.float32))
    for source, target in zip(_tiles(voxels), _tiles(result, flipped), strict=True):
        part = normalised_values(source, levels)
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
