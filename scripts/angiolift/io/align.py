"""Put a label on its scan's grid, where the two differ only in axis order or by rounding."""

import itertools

import numpy as np
from nibabel import orientations
from nibabel.nifti1 import Nifti1Image

from angiolift.errors import InputError
from angiolift.io.image import affine_mm, source_of, voxels

# Below half a voxel, each voxel's nearest neighbour is still itself.
_MAX_SHIFT_VOXELS = 0.25


def align_to(image: Nifti1Image, reference: Nifti1Image) -> np.ndarray:
    """The voxels of `image` as a view in the axis order of `reference`. Nothing is resampled."""
    shape = reference.shape[:3]
    to_reference = np.linalg.solve(affine_mm(reference), affine_mm(image))
    order = orientations.io_orientation(to_reference)
    array = orientations.apply_orientation(voxels(image), order)
    if array.shape != shape:
        difference = f"{_size(array.shape)} voxels against {_size(shape)}"
    else:
        residual = to_reference @ orientations.inv_ornt_aff(order, image.shape) - np.eye(4)
        corners = np.array(list(itertools.product(*((0, side - 1) for side in shape), [1])))
        shift = np.abs(corners @ residual.T).max()
        if shift <= _MAX_SHIFT_VOXELS:
            return array
        difference = f"up to {shift:.1f} voxels apart"
    raise InputError(
        f"{source_of(image)}: on another grid than {source_of(reference)} ({difference}). "
        "Resample it onto that grid."
    )


def _size(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))
