"""Vessels as centrelines with a radius and a signal, and their drawing on a grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from angiolift.phantoms.grid import Grid


@dataclass
class Vessel:
    """A chain of overlapping balls: centres (N, 3) and radii in mm, and blood signal (brain is 1)."""

    points: np.ndarray
    radius: np.ndarray
    signal: np.ndarray

    @classmethod
    def through(cls, knots: ArrayLike, radius: ArrayLike, signal: ArrayLike, step: float) -> Vessel:
        """A smooth vessel through `knots`, with a ball about every `step` mm.

        `radius` and `signal` are one value, or several spread evenly from the first knot to the last.
        """
        distance = np.r_[0, np.linalg.norm(np.diff(knots, axis=0), axis=1).cumsum()]
        share = np.linspace(0, 1, int(distance[-1] / step) + 2)
        points = CubicSpline(distance, knots, bc_type="natural")(share * distance[-1])
        profiles = (np.atleast_1d(radius), np.atleast_1d(signal))
        return cls(points, *(np.interp(share, np.linspace(0, 1, len(p)), p) for p in profiles))


@dataclass
class Blood:
    """Drawn vessels: the share of each voxel that is blood, the signal that it gives, and the label."""

    cover: np.ndarray
    signal: np.ndarray
    label: np.ndarray

    def over(self, tissue: np.ndarray) -> np.ndarray:
        """The image of these vessels in that tissue."""
        return tissue * (1 - self.cover) + self.signal


def draw(vessels: Sequence[Vessel], grid: Grid, thinnest: float = 0.62) -> Blood:
    """Draw vessels with partial volume. A voxel is labelled if its centre is in the lumen.

    A vessel under `thinnest` voxels in radius is widened to that, and dimmed to match.
    """
    blood = Blood(*(np.zeros(grid.shape, dtype) for dtype in (np.float32, np.float32, bool)))
    if not vessels:
        return blood
    centre = ((np.concatenate([v.points for v in vessels]) - grid.origin) / grid.spacing).astype(np.float32)
    true_radii = (np.concatenate([v.radius for v in vessels])[:, None] / grid.spacing).astype(np.float32)
    signal = np.concatenate([v.signal for v in vessels]).astype(np.float32)
    radii = np.maximum(true_radii, thinnest)
    fill = (true_radii / radii).prod(axis=1) ** (2 / 3)
    width = np.ceil(2 * radii.max(axis=1) + 1).astype(int)
    # Wide balls overlap so much that a few of them give the same wall.
    needed = np.arange(len(centre)) % np.maximum(radii.min(axis=1) / 1.5, 1).astype(int) == 0
    needed[np.cumsum([len(v.points) for v in vessels]) - 1] = True
    needed &= ((centre > -radii - 1) & (centre < radii + grid.shape)).all(axis=1)
    for size in np.unique(width[needed]):
        balls = needed & (width == size)
        ball, voxel, cover = _cover(centre[balls], radii[balls], size, grid.shape)
        blood.label.ravel()[voxel[cover >= 0.5]] = True
        cover *= fill[balls][ball]
        np.maximum.at(blood.cover.ravel(), voxel, cover)
        np.maximum.at(blood.signal.ravel(), voxel, cover * signal[balls][ball])
    nearest = np.rint(centre).astype(int)
    blood.label[tuple(nearest[((nearest >= 0) & (nearest < grid.shape)).all(axis=1)].T)] = True
    return blood


def _cover(
    centre: np.ndarray, radii: np.ndarray, size: int, shape: tuple[int, ...]
) -> tuple[np.ndarray, ...]:
    """Ball number, flat voxel index and covered share, for each voxel that an ellipsoid touches."""
    index = np.ceil(centre - radii - 0.5).astype(np.int32)[..., None] + np.arange(size, dtype=np.int32)
    offset = index.astype(np.float32) - centre[..., None] + 1e-4
    offset[(index < 0) | (index >= np.array(shape)[:, None])] = 1e4
    near = np.flatnonzero(_sum_of_axes((offset / (radii[..., None] + 0.5)) ** 2) < 1)
    distance = np.sqrt(_sum_of_axes(offset**2)[near])
    wall = distance / np.sqrt(_sum_of_axes((offset / radii[..., None]) ** 2)[near])
    strides = np.array([[shape[1] * shape[2]], [shape[2]], [1]], np.int32)
    return near // size**3, _sum_of_axes(index * strides)[near], np.clip(0.5 + wall - distance, 0, 1)


def _sum_of_axes(terms: np.ndarray) -> np.ndarray:
    """From (balls, 3, size) to the flattened (balls, size, size, size) cube of sums."""
    return (terms[:, 0, :, None, None] + terms[:, 1, None, :, None] + terms[:, 2, None, None, :]).ravel()
