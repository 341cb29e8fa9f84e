"""A grid's place in the patient, as a NIfTI header states it."""

from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header, Nifti1Image

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # Its own inverse.
# What a mask says of itself when its scan stated no orientation, lest its affine pass for one.
NOT_ORIENTED = "orientation unknown"

_MM_PER_NIFTI_UNIT = {1: 1000.0, 3: 0.001}
_GEOMETRY_FIELDS = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)


def geometry_of(source: Any) -> Nifti1Header:
    """The qform, sform and unit of a NIfTI-1 or NIfTI-2 header."""
    header = Nifti1Header()
    for field in _GEOMETRY_FIELDS:
        header[field] = source[field]
    return header


def geometry_at(affine: np.ndarray) -> Nifti1Header:
    """A header for an affine in RAS millimetres."""
    header = Nifti1Header()
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    header.set_xyzt_units("mm")
    return header


def to_mm(header: Any) -> np.ndarray:
    """The 4×4 matrix from the header's unit to millimetres."""
    return np.diag([_MM_PER_NIFTI_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)] * 3 + [1.0])


def states_orientation(header: Any) -> bool:
    has_form = header["qform_code"] or header["sform_code"]
    return bool(has_form and header["descrip"] != NOT_ORIENTED.encode())


def image_of(array: np.ndarray, geometry: Any, affine_mm: np.ndarray, *, is_oriented: bool) -> Nifti1Image:
    array = storable(array)
    header = Nifti1Header()
    header.set_data_dtype(array.dtype)
    header.set_data_shape(array.shape)
    for field in _GEOMETRY_FIELDS:
        header[field] = geometry[field]
    header["descrip"] = "" if is_oriented else NOT_ORIENTED
    return Nifti1Image(array, np.linalg.solve(to_mm(header), affine_mm), header)


def storable(array: np.ndarray) -> np.ndarray:
    """In a type that every format holds, and in native byte order; uncopied where it can be."""
    if array.dtype == bool:
        return array.view(np.uint8)
    if array.dtype.kind == "f" and array.dtype.itemsize not in (4, 8):
        return array.astype(np.float32)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def itk_affine_of(header: Nifti1Header, affine_mm: np.ndarray) -> np.ndarray:
    return affine_mm
