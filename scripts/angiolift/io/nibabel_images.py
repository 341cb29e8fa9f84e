"""nibabel's images: those in memory, and the rarer formats that it reads (MGH, MINC, PAR/REC, AFNI)."""

import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.spatialimages import SpatialImage

from angiolift.io import checks
from angiolift.io.geometry import geometry_at, geometry_of, itk_placement, states_orientation, storable, to_mm
from angiolift.io.names import image_suffix, with_other_half
from angiolift.io.volume import Scan


def read_with_nibabel(path: Path) -> Scan:
    files = with_other_half(path)
    with checks.decoding(path, f"a {image_suffix(path)} image"):
        image: Any = nibabel.load(path, mmap=False)
        return from_nibabel(image, files)


def from_nibabel(image: SpatialImage, files: list[Path] | None = None) -> Scan:
    """The voxels are not copied if they are in memory."""
    if not files:
        files = [Path(name)] if (name := image.get_filename()) else []
    source = str(files[0]) if files else "the image"
    shape, dtype = checks.grid_shape(image.shape, source), image.get_data_dtype()
    checks.check_grey(getattr(image.dataobj, "dtype", dtype), source)
    if not image.in_memory:
        checks.check_room_for(math.prod(shape), dtype, source)
    with checks.decoding(source, "an image"):
        array = np.asarray(image.dataobj).reshape(shape)
    return placed_scan(array, image.header, image.affine, source, files)


def placed_scan(
    array: np.ndarray, header: Any, affine: np.ndarray | None, source: str, files: list[Path]
) -> Scan:
    """By any of nibabel's headers, or by `affine` where an image has been moved since."""
    is_nifti = isinstance(header, nibabel.Nifti1Header)
    is_analyze = isinstance(header, nibabel.AnalyzeHeader) and not is_nifti
    affine = header.get_best_affine() if affine is None else affine
    checks.check_affine(affine, source)
    affine_mm = to_mm(header) @ affine if is_nifti else np.asarray(affine, float)
    if is_nifti and np.allclose(affine, header.get_best_affine(), atol=1e-4):
        geometry, is_oriented = geometry_of(header), states_orientation(header)
    else:
        geometry, is_oriented = geometry_at(affine_mm, is_analyze=is_analyze), not is_analyze
    return Scan(
        voxels=storable(array),
        affine=affine_mm,
        header=geometry,
        placed_by_itk=itk_placement(geometry, affine_mm) if is_nifti or is_analyze else None,
        source=source,
        is_oriented=is_oriented,
        files=files,
    )
