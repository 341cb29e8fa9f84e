"""From a scan's grid to one that a network knows, and from any grid back to the scan's."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from angiolift.errors import InputError
from angiolift.io import RasAxes

SpacingRange = Sequence[Sequence[float]]  # The finest and the coarsest spacing, for each of R, A and S.

_TOLERANCE = 1.05  # Resampling blurs, so a scan this near the range is taken as it is.
_MOST_RESAMPLING = 20  # Beyond this factor the header is more likely wrong than the scan unusual.
_MOST_VOXELS = 2**31
_SAME_PLACE_MM = 1e-3
_LEAST_CHANCE = 1e-7  # Keeps logits finite.


def shape_within(shape: Sequence[int], spacing: np.ndarray, spacing_range: SpacingRange) -> tuple[int, ...]:
    """The shape over the same extent, with each spacing that is outside the range at its nearest end."""
    zoom = spacing / np.clip(spacing, spacing_range[0], spacing_range[1])
    factor = np.maximum(zoom, 1 / zoom)
    zoom[factor <= _TOLERANCE] = 1
    within = tuple(max(1, round(size)) for size in shape * zoom)
    if factor.max() > _MOST_RESAMPLING or math.prod(within) > _MOST_VOXELS:
        raise InputError(
            f"its voxels of {voxel_size(spacing)} are too far from the model's {np.min(spacing_range):.3g} "
            f"to {np.max(spacing_range):.3g} mm; check the spacing and unit in its header"
        )
    return within


def voxel_size(spacing: np.ndarray) -> str:
    return " x ".join(f"{size:.3g}" for size in spacing) + " mm"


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


def resampled_affine(affine: np.ndarray, before: Sequence[int], after: Sequence[int]) -> np.ndarray:
    """Where `resample` puts the voxels."""
    zoom = np.divide(before, after)
    change = np.diag([*zoom, 1])
    change[:3, 3] = (zoom - 1) / 2
    return affine @ change


def same_place(first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(first, second, rtol=0, atol=_SAME_PLACE_MM)


def to_ras_grid(logits: Tensor, affine: np.ndarray, scan: RasAxes) -> Tensor:
    """Logits on any grid, brought to the scan's in RAS order. Probabilities interpolate without bias."""
    own = RasAxes(logits.shape, affine)
    logits = flip(logits.permute(own.order), own.flipped)
    if same_place(own.affine, resampled_affine(scan.affine, scan.shape, own.shape)):
        if own.shape == scan.shape:
            return logits
        return resample(logits.float().sigmoid(), scan.shape).logit_(_LEAST_CHANCE)
    # One of MONAI's transforms has cropped, padded or moved the grid.
    from scipy.ndimage import affine_transform

    chances, to_own = logits.float().sigmoid().cpu().numpy(), np.linalg.solve(own.affine, scan.affine)
    moved = affine_transform(chances, to_own, output_shape=scan.shape, order=1, mode="grid-constant")
    return torch.from_numpy(moved).to(logits.device).logit_(_LEAST_CHANCE)


def to_stored_axes(ras: Tensor, scan: RasAxes) -> Tensor:
    """`scan.restore` for a tensor, which stays on its device."""
    return flip(ras, scan.flipped).movedim([0, 1, 2], scan.order)


def flip(volume: Tensor, axes: Sequence[int]) -> Tensor:
    """Torch would copy even for no axis."""
    return volume.flip(*axes) if axes else volume
