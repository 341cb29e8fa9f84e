"""The way from a scan's grid to the network's, and back: orientation, spacing and intensity."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from nibabel import orientations
from nibabel.affines import voxel_sizes
from torch import Tensor
from torch.nn import functional

from angiolift.errors import InputError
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
        self._to_ras = orientations.io_orientation(affine_mm)
        self._from_ras = orientations.ornt_transform(orientations.axcodes2ornt("RAS"), self._to_ras)
        order = np.argsort(self._to_ras[:, 0])
        self.scan_shape = tuple(int(shape[axis]) for axis in order)
        self.scan_spacing = voxel_sizes(affine_mm)[order]
        self.shape = self.scan_shape if spacing_range is None else self._shape_within(spacing_range)

    def _shape_within(self, spacing_range: SpacingRange) -> tuple[int, ...]:
        zoom = self.scan_spacing / np.clip(self.scan_spacing, spacing_range[0], spacing_range[1])
        factor = np.maximum(zoom, 1 / zoom)
        zoom[factor <= _TOLERANCE] = 1
        shape = tuple(max(1, round(size)) for size in self.scan_shape * zoom)
        if factor.max() > _MOST_RESAMPLING or math.prod(shape) > _MOST_VOXELS:
            finest, coarsest = np.min(spacing_range), np.max(spacing_range)
            voxel = " x ".join(f"{size:.3g}" for size in self.scan_spacing)
            raise InputError(
                f"its voxels of {voxel} mm are too far from "
                f"the model's {finest:.3g} to {coarsest:.3g} mm; check the spacing and unit in its header"
            )
        return shape

    def orient(self, voxels: np.ndarray) -> np.ndarray:
        """A view with RAS axes."""
        return orientations.apply_orientation(voxels, self._to_ras)

    def restore(self, ras: np.ndarray) -> np.ndarray:
        """A view with the scan's axes: the inverse of `orient`."""
        return orientations.apply_orientation(ras, self._from_ras)

    def restore_tensor(self, ras: Tensor) -> Tensor:
        """`restore` for a tensor, which stays on its device."""
        flipped = [axis for axis in range(3) if self._from_ras[axis, 1] < 0]
        return ras.flip(flipped).permute(*np.argsort(self._from_ras[:, 0]).tolist())

    def prepare(self, voxels: np.ndarray, device: torch.device | str = "cpu") -> Tensor:
        """The scan's stored values as the network takes them: RAS, resampled and normalised."""
        ras = self.orient(voxels)
        levels = measure_levels(ras)
        if min(ras.strides) < 0 or not ras.flags.writeable:
            ras = ras.copy(order="K")
        volume = torch.from_numpy(ras).to(device)
        if self.shape != self.scan_shape:
            volume = _resample(volume.float().nan_to_num(*[levels.floor] * 3), self.shape)
        return normalise(volume, levels)

    def to_scan_spacing(self, logits: Tensor) -> Tensor:
        """RAS logits at the scan's resolution. Probabilities are what interpolates without bias."""
        if self.shape == self.scan_shape:
            return logits
        return _resample(logits.float().sigmoid(), self.scan_shape).logit_(eps=1e-7)


def _resample(volume: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Linear interpolation that averages where it shrinks; torch offers that in 2D only."""

    def resize(images: Tensor, size: tuple[int, ...]) -> Tensor:
        return functional.interpolate(images[None], size, mode="bilinear", antialias=True)[0]

    if shape[0] < volume.shape[0]:
        volume = resize(volume.reshape(1, len(volume), -1), (shape[0], volume[0].numel())).view(
            -1, *volume.shape[1:]
        )
    planes = resize(volume, shape[1:])
    return resize(planes.reshape(1, len(planes), -1), (shape[0], shape[1] * shape[2])).view(shape)
