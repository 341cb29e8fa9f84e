"""The way out for every mask."""

from pathlib import Path

import numpy as np
from nibabel.spatialimages import SpatialImage

from angiolift.artery_values import ARTERIES, Artery
from angiolift.errors import InputError
from angiolift.files import atomic_path, refuse_existing
from angiolift.io.align import moved_onto
from angiolift.io.label import as_label
from angiolift.io.names import ITK_SUFFIXES, MASK_SUFFIXES, image_suffix
from angiolift.io.nibabel_images import from_nibabel
from angiolift.io.nifti import write_nifti
from angiolift.io.volume import Scan, Volume


def check_output(path: str | Path, *, scan: Volume | None = None, overwrite: bool = False) -> None:
    """Refuse a mask's path before the work of making the mask. `save_mask` checks the same."""
    path = Path(path)
    if image_suffix(path) not in MASK_SUFFIXES:
        raise InputError(f"{path}: not a mask's name. End it in one of {', '.join(MASK_SUFFIXES)}.")
    if scan is not None:
        if image_suffix(path) == ".dcm" and not (isinstance(scan, Scan) and scan.stack):
            raise InputError(
                f"{path}: a DICOM SEG refers to its source series, and {scan.source} is not DICOM. "
                "Give the DICOM scan, or write .nii.gz."
            )
        if path.exists() and any(given.exists() and path.samefile(given) for given in scan.files):
            raise InputError(f"{path}: the output is an input, which is never overwritten. Choose another.")
    refuse_existing(path, overwrite=overwrite)


def save_mask(
    mask: SpatialImage | Volume, path: str | Path, *, scan: Volume, overwrite: bool = False
) -> None:
    """Write a mask, artery values or probabilities on the scan's grid, in the suffix's format."""
    path, suffix = Path(path), image_suffix(path)
    check_output(path, scan=scan, overwrite=overwrite)
    label = as_label(mask if isinstance(mask, Volume) else from_nibabel(mask))
    array = np.asfortranarray(moved_onto(label, scan).voxels)
    with atomic_path(path) as partial:
        if suffix == ".dcm":
            from angiolift.io.dicom.seg_write import write_seg

            assert isinstance(scan, Scan) and scan.stack
            write_seg(array, scan.affine, scan.stack, _arteries_in(array), partial)
        elif suffix in ITK_SUFFIXES:
            from angiolift.io.itk_formats import write_itk

            write_itk(array, scan, _arteries_in(array), partial)
        else:
            write_nifti(scan.on_grid(array), partial)


def _arteries_in(mask: np.ndarray) -> list[Artery]:
    """None unless all its values are those of arteries."""
    if mask.dtype.kind == "f" or mask.max() <= 1:
        return []
    flat = mask.ravel(order="K")
    values = set(np.unique(flat[flat != 0]).tolist())
    return (
        [artery for value, artery in ARTERIES.items() if value in values] if values <= set(ARTERIES) else []
    )
