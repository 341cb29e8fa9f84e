"""The way from a scan's grid to the network's, and back: orientation, spacing and intensity."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from angiolift.errors import InputError
from angiolift.io import RasAxes
from angiolift.pipeline.intensity import measure_levels, normalise

SpacingRange = Sequence[Sequence[float]]  # The finest and the coarsest spacing, for each of R, A and S.

_TOLERANCE = 1.05  # Resampling blurs, so a scan this near the range is taken as it is.
_MOST_RESAMPLING = 20  # Beyond this factor the header is more likely wrong than the scan unusual.
_MOST_VOXELS = 2**31


class NetworkGrid:
    """The RAS grid nearest to a scan's, resampled along any axis whose spacing is outside `spacing_range`."""

    def __init__(
        self, shape: Sequence[int], affine_mm: np.ndarray, spacing_range: SpacingRange | None = None
    ) -> None:
        self.axes = RasAxes(shape, affine_mm)
        self.shape = self.axes.shape if spacing_range is None else self._shape_within(spacing_range)
        self.is_resampled = self.shape != self.axes.shape

    def _shape_within(self, spacing_range: SpacingRange) -> tuple[int, ...]:
        zoom = self.axes.spacing / np.clip(self.axes.spacing, spacing_range[0], spacing_range[1])
        factor = np.maximum(zoom, 1 / zoom)
        zoom[factor <= _TOLERANCE] = 1
        shape = tuple(max(1, round(size)) for size in self.axes.shape * zoom)
        if factor.max() > _MOST_RESAMPLING or math.prod(shape) > _MOST_VOXELS:
            finest, coarsest = np.min(spacing_range), np.max(spacing_range)
            voxel = " x ".join(f"{size:.3g}" for size in self.axes.spacing)
            raise InputError(
                f"its voxels of {voxel} mm are too far from "
                f"the model's {finest:.3g} to {coarsest:.3g} mm; check the spacing and unit in its header"
            )
        return shape

    def prepare(self, voxels: np.ndarray, device: torch.device | str = "cpu") -> Tensor:
        """The scan's stored values as the network takes them: RAS, resampled and normalised."""
        levels = measure_levels(self.axes.orient(voxels))
        volume = as_tensor(voxels).to(device).permute(self.axes.order)
        if self.is_resampled:
            volume = resample(volume.float().nan_to_num(*[levels.floor] * 3), self.shape)
        return normalise(volume, levels, self.axes.flipped)

    def to_scan_spacing(self, logits: Tensor) -> Tensor:
        """RAS logits at the scan's resolution. Probabilities are what interpolates without bias."""
        if not self.is_resampled:
            return logits
        return resample(logits.float().sigmoid(), self.axes.shape).logit_(eps=1e-7)

    def to_scan_axes(self, ras: Tensor) -> Tensor:
        """`axes.restore` for a tensor, which stays on its device."""
        return (ras.flip(self.axes.flipped) if self.axes.flipped else ras).movedim([0, 1, 2], self.axes.order)


def as_tensor(volume: np.ndarray) -> Tensor:
    """Without a copy, where torch allows it."""
    is_shareable = min(volume.strides) >= 0 and volume.flags.writeable
    return torch.from_numpy(volume if is_shareable else volume.copy(order="K"))


def resample(volume: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Linear interpolation that averages where it shrinks; torch offers that in 2D only."""

    def resize(images: Tensor, size: tuple[int, ...]) -> Tensor:
        return functional.interpolate(images[None], size, mode="bilinear", antialias=True)[0]

    if shape[0] < volume.shape[0]:
        volume = resize(volume.reshape(1, len(volume), -1), (shape[0], volume[0].numel())).view(
            -1, *volume.shape[1:]
        )
    planes = resize(volume, shape[1:])
    return resize(planes.reshape(1, len(planes), -1), (shape[0], shape[1] * shape[2])).view(shape)
