"""The plain way to project, for tests and benchmarks: rotate the whole volume, then reduce it."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from angiolift.projection.geometry import Geometry


def rotated_mip(volume: Tensor, geometry: Geometry) -> Tensor:
    """`(views, width, Z)` MIPs of a non-negative `(X, Y, Z)` volume."""
    steps = (torch.arange(geometry.width) - (geometry.width - 1) / 2) * geometry.pixel_mm
    across, depth = torch.meshgrid(steps, steps, indexing="ij")
    views = []
    for angle in map(math.radians, geometry.angles):
        x = across * math.cos(angle) - depth * math.sin(angle)
        y = across * math.sin(angle) + depth * math.cos(angle)
        views.append(_sample(volume, x / geometry.spacing[0], y / geometry.spacing[1]).amax(1))
    return torch.stack(views)


def rotated_backprojection(images: Tensor, geometry: Geometry) -> Tensor:
    """Smear each of `(views, width, Z)` images along its rays, rotate it back, and add them up."""
    x, y = torch.meshgrid(
        *(
            (torch.arange(geometry.shape[a]) - (geometry.shape[a] - 1) / 2) * geometry.spacing[a]
            for a in (0, 1)
        ),
        indexing="ij",
    )
    volume = images.new_zeros(geometry.shape)
    for image, angle in zip(images, map(math.radians, geometry.angles), strict=True):
        across = x * math.cos(angle) + y * math.sin(angle)
        depth = y * math.cos(angle) - x * math.sin(angle)
        smeared = image[:, None].expand(-1, geometry.width, -1)
        volume += _sample(smeared, across / geometry.pixel_mm, depth / geometry.pixel_mm)
    return volume


def _sample(volume: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Interpolate every Z slice at in-plane positions, given in voxels from the centre."""
    grid = torch.stack([2 * second / volume.shape[1], 2 * first / volume.shape[0]], -1)
    slices = functional.grid_sample(volume.permute(2, 0, 1)[None], grid[None], align_corners=False)
    return slices[0].permute(1, 2, 0)
