"""Small operations on a volume's voxels."""

import numpy as np
from nibabel.spatialimages import SpatialImage

from angiolift.io.geometry import storable


def voxels(image: SpatialImage) -> np.ndarray:
    """Those of a nibabel image, in native byte order; not a copy, for an image from this package."""
    return storable(np.asarray(image.dataobj))


def not_finite_notes(values: np.ndarray) -> list[str]:
    """What to tell the user of a scan's NaN and infinite voxels, if it has any."""
    count = values.size - np.count_nonzero(np.isfinite(values)) if values.dtype.kind == "f" else 0
    return [f"{count} voxels are NaN or infinite, and were taken as background"] if count else []


def finite(values: np.ndarray) -> np.ndarray:
    """NaN and infinity become the darkest value."""
    if values.dtype.kind != "f" or (known := np.isfinite(values)).all():
        return values
    return np.where(known, values, values.min(where=known, initial=np.inf))


def places_of(marked: np.ndarray) -> tuple[np.ndarray, ...]:
    """`np.nonzero` of a boolean volume, many times faster, in the order of its memory."""
    order = np.argsort(np.abs(marked.strides))[::-1]
    along_memory = marked.transpose(order)
    places = np.unravel_index(np.flatnonzero(along_memory), along_memory.shape)
    return tuple(places[axis] for axis in np.argsort(order))
