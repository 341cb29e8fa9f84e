"""The way in for every mask and label."""

from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Image
from nibabel.spatialimages import SpatialImage

from angiolift.io.align import align_to
from angiolift.io.image import from_affine
from angiolift.io.label_values import whole_values
from angiolift.io.load import load_mask, typed, untyped
from angiolift.io.volume import Label, Volume


def read_label(source: str | Path | SpatialImage | Label, scan: Volume | None = None) -> Label:
    """Read a mask or label, which may be empty, on its own grid or else on that of `scan`."""
    if isinstance(source, Label) and scan is None:
        return source
    image = load_mask(source) if isinstance(source, str | Path) else untyped(source)  # type: ignore[arg-type]
    if not isinstance(image, Nifti1Image):
        image = from_affine(np.asarray(image.dataobj), image.affine)
    read = typed(image)
    array = read.voxels if scan is None else align_to(image, untyped(scan))
    array, notes = whole_values(array.reshape(array.shape[:3]), read.source)
    grid = scan or read
    return Label(
        voxels=array,
        affine=grid.affine,
        header=grid.header,
        is_oriented=grid.is_oriented,
        source=read.source,
        notes=read.notes + notes,
        files=read.files,
    )
