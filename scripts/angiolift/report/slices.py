"""A small block of the scan's own voxels, for a reader to step through."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from angiolift.report.interior import Interior
from angiolift.report.packing import as_bytes, packed
from angiolift.report.scene import Scene


@dataclass(frozen=True)
class Block:
    """Grey is 0 where the scan is left out."""

    grey: np.ndarray
    arteries: np.ndarray
    start: np.ndarray  # the scene's index of its first voxel
    step: np.ndarray  # over 1 along an axis where only every so many voxels fit in the page

    @classmethod
    def around(
        cls,
        scene: Scene,
        interior: Interior,
        centre_ras_mm: np.ndarray,
        size_mm: np.ndarray | float,
        *,
        most_voxels: int,
        spared_mm: float = 0,
    ) -> Block:
        """As much of a box as was scanned. Within `spared_mm` of its centre, even what is near the skin."""
        shape = np.array(scene.values.shape)
        centre, half = scene.locate(centre_ras_mm).clip(0, shape - 1), size_mm / 2 / scene.spacing
        start = np.floor(centre - half).clip(0).astype(np.int32)
        stop = np.minimum(np.ceil(centre + half).astype(np.int32) + 1, shape)
        step = np.ones(3, np.int32)
        while np.ceil((stop - start) / step).prod() > most_voxels:
            step[(step * scene.spacing).argmin()] += 1
        values = np.array(scene.values[tuple(map(slice, start, stop, step, strict=True))], order="C")
        arteries = _arteries_in(scene, start, stop, step)

        along = list(map(np.arange, start, stop, step, strict=True))
        shown = interior.deep
        for axis in (2, 1, 0):
            shown = shown.take(along[axis] // interior.step[axis], axis)
        if spared_mm and not shown.all():
            x, y, z = np.ix_(*((along[axis] - centre[axis]) * scene.spacing[axis] for axis in range(3)))
            shown |= x**2 + y**2 + z**2 <= spared_mm**2
        black, white = (float(end) for end in np.percentile(values.ravel()[::7], [0.1, 99.9]))
        white = max(white, float(values[arteries > 0].max(initial=values.min())))
        return cls(as_bytes(values, min(black, interior.floor), white) * shown, arteries * shown, start, step)

    def for_page(self, scene: Scene) -> dict[str, Any]:
        lumen = self.grey[self.arteries > 0]
        return {
            "shape": self.grey.shape,
            "spacing": (scene.spacing * self.step).tolist(),
            "grey": packed(self.grey),
            "arteries": packed(self.arteries),
            "white": max(int(np.percentile(lumen, 95)), 64) if len(lumen) else 255,
        }

    def place(self, scene: Scene, position_ras_mm: np.ndarray | list[float]) -> list[float]:
        """A position on the block's grid."""
        return ((scene.locate(position_ras_mm) - self.start) / self.step).round(2).tolist()


def _arteries_in(scene: Scene, start: np.ndarray, stop: np.ndarray, step: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero((scene.marked[0] >= start[0]) & (scene.marked[0] < stop[0]))
    offsets = scene.marked[:, rows] - start[:, None]
    inside = ((offsets >= 0) & (offsets < (stop - start)[:, None]) & (offsets % step[:, None] == 0)).all(
        axis=0
    )
    arteries = np.zeros(-((start - stop) // step), np.uint8)
    arteries[tuple(offsets[:, inside] // step[:, None])] = scene.arteries[rows[inside]]
    return arteries
