"""The voxels that decide a maximum intensity projection: the mask's, and the brightest among the vessels.

They are a few in a hundred, so a browser can project them at any angle as the reader turns the view.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from angiolift.io import places_of
from angiolift.report.interior import Interior
from angiolift.report.packing import as_bytes, packed
from angiolift.report.scene import Scene

_MOST_BRIGHT, _MOST_MARKED = 250_000, 500_000
_BRIGHTEST_SHARE = 0.12
_LONGEST_SIDE = 640
_GAMMA = 0.7  # lifts faint vessels, which are the ones that a mask misses


@dataclass(frozen=True)
class Cloud:
    step: np.ndarray  # (3,) the voxels along each axis that one point stands for
    points: np.ndarray  # (3, N) indices of the scene, divided by `step`
    grey: np.ndarray  # (N,) uint8
    arteries: np.ndarray  # (N,) artery values, and 0 for a point that is only bright

    @classmethod
    def of(cls, scene: Scene, interior: Interior) -> Cloud:
        shown = interior.shown_of_mask()
        marked, arteries = scene.marked[:, shown], scene.arteries[shown]
        step = -(-np.array(scene.values.shape, np.int32) // _LONGEST_SIDE)
        while len(kept := _one_for_each_step(marked, step)) > _MOST_MARKED:
            step[(step * scene.spacing).argmin()] += 1
        black, bright = _brightest(scene, interior, step)
        indices = np.hstack([marked[:, kept], bright])
        values = scene.values[tuple(indices)]
        white = float(np.percentile(values[:: 1 + len(values) // 20_000], 99.5)) if len(values) else black
        return cls(
            step,
            indices // step[:, None],
            as_bytes(values, black if white > black else interior.floor, white, _GAMMA),
            np.pad(arteries[kept], (0, bright.shape[1])),
        )

    def for_page(self, scene: Scene) -> dict[str, Any]:
        return {
            "spacing": (scene.spacing * self.step).tolist(),
            # Neighbours follow one another, so their differences compress well.
            "moves": packed(np.diff(self.points, prepend=0).astype(np.int16)),
            "grey": packed(self.grey),
            "arteries": packed(self.arteries),
        }

    def place(self, scene: Scene, positions_ras_mm: np.ndarray) -> list[Any]:
        """Positions on the grid of the points."""
        return (scene.locate(positions_ras_mm) / self.step).round(1).tolist()


def _one_for_each_step(indices: np.ndarray, step: np.ndarray) -> np.ndarray:
    if (step == 1).all() or not indices.size:
        return np.arange(indices.shape[1])
    coarse = indices // step[:, None]
    return np.unique(np.ravel_multi_index(tuple(coarse), coarse.max(axis=1) + 1), return_index=True)[1]


def _brightest(scene: Scene, interior: Interior, step: np.ndarray) -> tuple[float, np.ndarray]:
    """A level that few voxels among the vessels pass, and the (3, N) indices of those that do."""
    region = interior.among_vessels
    if not region.any():
        return interior.floor, np.empty((3, 0), np.int32)
    count = np.count_nonzero(region) * interior.step.prod() / step.prod()
    level = np.quantile(interior.samples[region], 1 - min(_BRIGHTEST_SHARE, _MOST_BRIGHT / count))
    cells = np.argwhere(region)
    low, high = cells.min(axis=0) * interior.step, (cells.max(axis=0) + 1) * interior.step
    box = scene.values[tuple(map(slice, low, high, step, strict=True))]
    # Compared in the order of memory: NumPy is many times slower along a reversed axis.
    forward = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in box.strides)
    above = (box[forward] > level.astype(box.dtype))[forward]
    indices = np.array(places_of(above), np.int32) * step[:, None] + low[:, None].astype(np.int32)
    indices = indices[:, region[interior.cells_of(indices)]]
    # The level comes from samples, which a pattern in the scan can mislead.
    return float(level), indices[:, :: 1 + indices.shape[1] // (2 * _MOST_BRIGHT)]
