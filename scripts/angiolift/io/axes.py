"""Which way up a volume, and a picture of it, lies."""

from collections.abc import Sequence

import numpy as np
from nibabel import orientations
from nibabel.affines import voxel_sizes

VIEW_AXES = {"axial": 2, "coronal": 1, "sagittal": 0}  # The RAS axis that each view looks along.


class RasAxes:
    """The flips and transposition that bring a grid nearest to RAS, and that grid's shape and place."""

    def __init__(self, shape: Sequence[int], affine_mm: np.ndarray) -> None:
        self._to_ras = orientations.io_orientation(affine_mm)
        self._from_ras = orientations.ornt_transform(orientations.axcodes2ornt("RAS"), self._to_ras)
        self.order: list[int] = np.argsort(self._to_ras[:, 0]).tolist()  # The stored axis of R, A and S.
        self.flipped = [axis for axis in range(3) if self._from_ras[axis, 1] < 0]
        self.shape = tuple(int(shape[axis]) for axis in self.order)
        self.affine = affine_mm @ orientations.inv_ornt_aff(self._to_ras, shape)
        self.spacing = voxel_sizes(self.affine)

    def orient(self, voxels: np.ndarray) -> np.ndarray:
        """A view with RAS axes."""
        return orientations.apply_orientation(voxels, self._to_ras)

    def restore(self, ras: np.ndarray) -> np.ndarray:
        """A view with the stored axes: the inverse of `orient`."""
        return orientations.apply_orientation(ras, self._from_ras)


def upright(image: np.ndarray) -> np.ndarray:
    """From a RAS projection to the rows and columns that a radiologist expects, and back."""
    return image[::-1, ::-1].swapaxes(0, 1)
