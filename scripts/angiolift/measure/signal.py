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
