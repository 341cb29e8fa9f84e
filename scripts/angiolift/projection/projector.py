"""Projection and backprojection through one table, from column of voxels to detector pixel."""

import math
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from angiolift.projection.geometry import Geometry


class Projector:
    """The operators of one geometry. Volumes are `(..., X, Y, Z)` and images `(..., views, width, Z)`.

    With `slab_mm`, each ray is cut into slabs that thick, and each view gives `slabs` images in a row,
    nearest first. A pixel that no voxel lands on takes the volume's minimum in a MIP, and 0 in a sum.
    All operators have gradients.
    """

    def __init__(
        self, geometry: Geometry, *, slab_mm: float | None = None, device: torch.device | str = "cpu"
    ) -> None:
        self.geometry = geometry
        self._all_columns = np.ogrid[: geometry.shape[0], : geometry.shape[1]]
        self._rays = torch.from_numpy(geometry.pixels(*self._all_columns)).to(device)
        self.slabs = 1
        if slab_mm is not None:
            if slab_mm <= 0:
                raise ValueError(f"slab_mm must be positive, got {slab_mm}")
            self.slabs = math.ceil(geometry.diagonal_mm / slab_mm)
            slab = (self._depth / slab_mm + self.slabs / 2).long().clamp(0, self.slabs - 1)
            self._rays += slab * geometry.width
        self._rays_per_view = self.slabs * geometry.width
        first_ray = torch.arange(len(self._rays), device=device)[:, None] * self._rays_per_view
        self._rays_of_column = (self._rays + first_ray).T.contiguous()

    @cached_property
    def _depth(self) -> Tensor:
        return torch.from_numpy(self.geometry.depths(*self._all_columns)).to(self._rays.device)

    def mip(self, volume: Tensor) -> Tensor:
        """The maximum along each ray."""
        columns = self._columns(volume)
        return self._images([self._reduce(columns, rays, "amax") for rays in self._rays], volume, columns)

    def mip_with_depth(self, volume: Tensor) -> tuple[Tensor, Tensor]:
        """The maximum along each ray, and its depth in millimetres: the nearest of equals, NaN for none."""
        columns = self._columns(volume)
        maxima, depths = [], []
        for rays, depth in zip(self._rays, self._depth, strict=True):
            maxima.append(self._reduce(columns, rays, "amax"))
            at_maximum = torch.where(columns == maxima[-1].index_select(0, rays), depth[:, None], math.inf)
            depths.append(self._reduce(at_maximum, rays, "amin").nan_to_num(posinf=math.nan))
        return self._images(maxima, volume, columns), self._images(depths, volume)

    def sum(self, volume: Tensor) -> Tensor:
        """The sum along each ray: the operator whose transpose is `backproject`."""
        columns = self._columns(volume)
        return self._images([self._reduce(columns, rays, "sum") for rays in self._rays], volume)

    def backproject(self, images: Tensor) -> Tensor:
        """Give each voxel the sum, over the views, of the pixel that it lands on."""
        size_x, size_y, size_z = self.geometry.shape
        expected = (len(self._rays) * self.slabs, self.geometry.width, size_z)
        if images.shape[-3:] != expected:
            raise ValueError(f"expected images that end in {expected}, got {tuple(images.shape)}")
        pixels = images.reshape(-1, expected[0] * expected[1], size_z).transpose(0, 1).flatten(1)
        columns = functional.embedding_bag(self._rays_of_column, pixels, mode="sum")
        volumes = columns.view(size_x * size_y, -1, size_z).transpose(0, 1)
        return volumes.reshape(*images.shape[:-3], size_x, size_y, size_z)

    def _columns(self, volume: Tensor) -> Tensor:
        """One row for each column of voxels, holding that column from every volume of the batch."""
        size_x, size_y, size_z = self.geometry.shape
        if volume.shape[-3:] != self.geometry.shape:
            raise ValueError(
                f"expected a volume that ends in {self.geometry.shape}, got {tuple(volume.shape)}"
            )
        return volume.reshape(-1, size_x * size_y, size_z).transpose(0, 1).flatten(1).contiguous()

    def _reduce(self, columns: Tensor, rays: Tensor, how: str) -> Tensor:
        start = columns.new_full((self._rays_per_view, columns.shape[1]), _NEUTRAL[how])
        return start.scatter_reduce(0, rays[:, None].expand_as(columns), columns, how)

    def _images(self, views: list[Tensor], volume: Tensor, floor_from: Tensor | None = None) -> Tensor:
        size_z = self.geometry.shape[2]
        images = torch.cat(views).unflatten(1, (-1, size_z)).transpose(0, 1)
        if floor_from is not None:
            floor = floor_from.unflatten(1, (-1, size_z)).amin((0, 2))[:, None, None]
            images = torch.where(images == -math.inf, floor, images)
        return images.reshape(*volume.shape[:-3], -1, self.geometry.width, size_z)


_NEUTRAL = {"amax": -math.inf, "amin": math.inf, "sum": 0.0}


@lru_cache(maxsize=8)
def projector_for(geometry: Geometry, device: torch.device) -> Projector:
    """A shared projector, since building the table takes about as long as using it."""
    with torch.inference_mode(False):  # The table may later serve a training step.
        return Projector(geometry, device=device)
