"""The scan's own intensities, read at any place."""

import numpy as np
from nibabel.affines import apply_affine
from scipy.ndimage import map_coordinates


class Signal:
    """A scan's voxels, in any axis order, and their affine to RAS millimetres."""

    def __init__(self, voxels: np.ndarray, affine: np.ndarray) -> None:
        self._voxels, self._to_index = voxels, np.linalg.inv(affine)

    def at(self, points: np.ndarray) -> np.ndarray:
        """The intensity at (..., 3) points."""
        indices = np.moveaxis(apply_affine(self._to_index, points), -1, 0)
        return np.nan_to_num(map_coordinates(self._voxels, indices, float, order=1, mode="nearest"), posinf=0)

    def across(
        self, centre: np.ndarray, axis: np.ndarray, radius: float, voxel: float
    ) -> tuple[float, float]:
        """The sum over a vessel's cross-section, and the peak, of its signal above the tissue around it."""
        steps, step = np.linspace(-radius - 3.5 * voxel, radius + 3.5 * voxel, 49, retstep=True)
        plane = np.stack(np.meshgrid(steps, steps), axis=-1)
        values = self.at(centre + plane @ np.linalg.svd(axis[None])[2][1:])
        away = np.linalg.norm(plane, axis=-1) - radius
        values -= np.median(values[away > 2 * voxel])
        return float(values[away <= 2 * voxel].sum() * step**2), float(values[away <= 0].max())
