"""A grid's place in the patient, as a NIfTI header states it."""

from typing import Any

import numpy as np
from nibabel.affines import from_matvec, voxel_sizes
from nibabel.nifti1 import Nifti1Header, Nifti1Image
from nibabel.spatialimages import HeaderDataError

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # Its own inverse.
# What a mask says of itself when its scan stated no orientation, lest its affine pass for one.
NOT_ORIENTED = "orientation unknown"

SCANNER_SPACE = 1  # The code that ITK gives both forms of every NIfTI that it writes.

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


def geometry_at(affine: np.ndarray, *, is_analyze: bool = False) -> Nifti1Header:
    """A header for an affine in RAS millimetres.

    nibabel and ITK place an Analyze image differently, so its masks get one form for each of them.
    """
    header = Nifti1Header()
    header.set_qform(LPS_TO_RAS @ np.diag([*voxel_sizes(affine), 1]) if is_analyze else affine, "scanner")
    header.set_sform(affine, "aligned" if is_analyze else "scanner")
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


def itk_placement(header: Nifti1Header, affine_mm: np.ndarray) -> np.ndarray | None:
    """Where ITK puts a NIfTI that nibabel puts at `affine_mm`, in RAS millimetres; None if there too.

    nibabel takes any sform. ITK takes it beside a qform only if it is in scanner space and has no shear,
    and always takes the spacing from pixdim. With neither form, nibabel centres the image and ITK does not.
    """
    axes = affine_mm[:3, :3] / voxel_sizes(affine_mm)
    is_trusted = header["sform_code"] == SCANNER_SPACE and np.allclose(axes.T @ axes, np.eye(3), atol=1e-4)
    pixdim = np.abs(header["pixdim"][1:4].astype(float))
    if not (np.isfinite(pixdim).all() and pixdim.all()):
        return None
    if header["qform_code"] and not is_trusted:
        try:
            placed = to_mm(header) @ header.get_qform()
        except ValueError, HeaderDataError:  # ITK cannot use such a qform either.
            return None
    elif header["sform_code"]:
        placed = from_matvec(axes * pixdim * to_mm(header)[0, 0], affine_mm[:3, 3])
    else:
        placed = to_mm(header) @ LPS_TO_RAS @ np.diag([*pixdim, 1])
    return None if np.allclose(placed, affine_mm, atol=1e-4) else placed
