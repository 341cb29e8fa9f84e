"""The image in memory: its voxels, its place in the patient, and new images on its grid."""

from collections.abc import Collection
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header, Nifti1Image
from nibabel.spatialimages import SpatialImage

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # Its own inverse.
UNKNOWN_ORIENTATION = "the file does not say how the patient lay, so left and right may be swapped"

_MM_PER_NIFTI_UNIT = {1: 1000.0, 3: 0.001}
_GEOMETRY_FIELDS = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
# A slope and an intercept leave a label's zeros, and its other values, about this far off.
_SCALING_ERROR = 1e-3


def voxels(image: Nifti1Image) -> np.ndarray:
    """The voxels in native byte order; not a copy, for an image from this package."""
    array = np.asarray(image.dataobj)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def affine_mm(image: Nifti1Image) -> np.ndarray:
    """The 4×4 matrix from voxel index to RAS millimetres, whatever the header's unit."""
    scale = _MM_PER_NIFTI_UNIT.get(int(image.header["xyzt_units"]) % 8, 1.0)
    affine = image.header.get_best_affine() if image.affine is None else image.affine
    return np.diag([scale, scale, scale, 1.0]) @ affine


def source_of(image: SpatialImage) -> str:
    """What to call the image in a message."""
    return image.extra.get("source") or image.get_filename() or "the image"


def not_finite_notes(values: np.ndarray) -> list[str]:
    """What to tell the user of a scan's NaN and infinite voxels, if it has any."""
    count = values.size - np.count_nonzero(np.isfinite(values)) if values.dtype.kind == "f" else 0
    return [f"{count} voxels are NaN or infinite, and were taken as background"] if count else []


def finite(values: np.ndarray) -> np.ndarray:
    """NaN and infinity become the darkest value."""
    if values.dtype.kind != "f" or (known := np.isfinite(values)).all():
        return values
    return np.where(known, values, values.min(where=known, initial=np.inf))


def vessel_voxels(label: np.ndarray, values: Collection[float] | None = None) -> np.ndarray:
    """Which voxels of a label or mask are vessel: those of the given values, or else all but zero."""
    exact = label.dtype.kind != "f"
    if values is not None:
        return np.isin(label if exact else np.rint(label), list(values))
    return label != 0 if exact else np.abs(label) > _SCALING_ERROR


def places_of(marked: np.ndarray) -> tuple[np.ndarray, ...]:
    """`np.nonzero` of a boolean volume, many times faster, in the order of its memory."""
    order = np.argsort(np.abs(marked.strides))[::-1]
    along_memory = marked.transpose(order)
    places = np.unravel_index(np.flatnonzero(along_memory), along_memory.shape)
    return tuple(places[axis] for axis in np.argsort(order))


def on_grid_of(scan: Nifti1Image, array: np.ndarray) -> Nifti1Image:
    """`array`, uncopied, with the scan's qform, sform and unit, and nothing else of its header."""
    if array.shape != scan.shape[:3]:
        raise ValueError(f"an array of shape {array.shape} is not on a grid of shape {scan.shape}")
    return with_geometry(array, scan.header, scan.affine)


def with_geometry(array: np.ndarray, source: Any, affine: np.ndarray | None = None) -> Nifti1Image:
    """`array` with the geometry of a NIfTI-1 or NIfTI-2 header."""
    array = _storable(array)
    header = Nifti1Header()
    header.set_data_dtype(array.dtype)
    header.set_data_shape(array.shape)
    for field in _GEOMETRY_FIELDS:
        header[field] = source[field]
    return Nifti1Image(array, header.get_best_affine() if affine is None else affine, header)


def from_affine(array: np.ndarray, affine: np.ndarray) -> Nifti1Image:
    """`array` placed by an affine in RAS millimetres."""
    header = Nifti1Header()
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    header.set_xyzt_units("mm")
    return with_geometry(array, header, affine)


def _storable(array: np.ndarray) -> np.ndarray:
    if array.dtype == bool:
        return array.view(np.uint8)
    if array.dtype.kind == "f" and array.dtype.itemsize not in (4, 8):
        return array.astype(np.float32)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
