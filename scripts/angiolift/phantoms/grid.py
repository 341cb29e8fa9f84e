"""The voxel grid that a phantom is drawn on, and smooth random fields over it."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Grid:
    """An axis-aligned RAS box. `spacing` and `origin`, the first voxel's centre, are in millimetres."""

    shape: tuple[int, ...]
    spacing: np.ndarray
    origin: np.ndarray

    @classmethod
    def around(cls, centre: ArrayLike, shape: ArrayLike, spacing: ArrayLike) -> Grid:
        """The grid with this centre; one number as shape or spacing serves all three axes."""
        size, step = np.broadcast_to(shape, 3), np.broadcast_to(spacing, 3).astype(float)
        return cls(tuple(int(n) for n in size), step, np.asarray(centre) - (size - 1) / 2 * step)

    @property
    def affine(self) -> np.ndarray:
        return from_matvec(np.diag(self.spacing), self.origin)

    @property
    def extent(self) -> np.ndarray:
        return self.spacing * self.shape

    @property
    def crossings(self) -> float:
        """How many vessels cross the grid, for each that crosses a cube of 64 voxels; at most two."""
        x, y, z = self.shape
        return min((x * y + y * z + z * x) / (3 * 64**2), 2.0)

    def points_in(self, region: np.ndarray) -> np.ndarray:
        """The positions of every fourth voxel of a region, along each axis."""
        return np.argwhere(region[::4, ::4, ::4]) * 4 * self.spacing + self.origin

    def coordinates(self) -> tuple[np.ndarray, ...]:
        """x, y and z of every voxel, as three arrays that broadcast to the grid."""
        axes = zip(self.origin, self.spacing, self.shape, strict=True)
        return np.ix_(*((start + step * np.arange(n)).astype(np.float32) for start, step, n in axes))

    def field(self, rng: np.random.Generator, size_mm: ArrayLike) -> np.ndarray:
        """Smooth float32 noise of unit variance, with bumps about `size_mm` across (per axis, if three)."""
        steps = np.minimum(self.spacing / np.asarray(size_mm), 1)
        weights = [_bumps(n, step, rng.random()) for n, step in zip(self.shape, steps, strict=True)]
        return along_axes(rng.standard_normal([w.shape[1] for w in weights], dtype=np.float32), weights)


def along_axes(volume: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    """Apply one matrix along each axis: any separable filter or resampling, at the speed of BLAS."""
    x, y, z = (matrix.astype(np.float32) for matrix in matrices)
    return np.tensordot(x, y @ (volume @ z.T), axes=1)


def _bumps(count: int, step: float, phase: float) -> np.ndarray:
    places = np.arange(count) * step + phase
    distance = places[:, None] - np.arange(-1, places[-1] + 2)
    # Cutting the tails keeps denormal numbers, which are slow, out of the products.
    weights = np.exp(-(distance**2) / 0.7) * (abs(distance) < 2.5)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)
