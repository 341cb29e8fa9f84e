"""A mask, traced and named."""

from dataclasses import dataclass

import numpy as np
from nibabel import Nifti1Image

from angiolift.io import on_grid_of


@dataclass
class NamedVoxels:
    """The artery value of each vessel voxel of a mask."""

    mask: Nifti1Image
    indices: np.ndarray  # (N, 3), along the mask's own axes
    values: np.ndarray  # (N,) uint8

    def image(self) -> Nifti1Image:
        array = np.zeros(self.mask.shape, np.uint8, order="F")
        array[tuple(self.indices.T)] = self.values
        return on_grid_of(self.mask, array)
