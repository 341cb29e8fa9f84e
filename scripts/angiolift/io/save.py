"""The way out for every mask."""

from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Image

from angiolift.errors import InputError
from angiolift.files import atomic_path, refuse_existing
from angiolift.io.align import align_to
from angiolift.io.image import on_grid_of, source_of
from angiolift.io.load import untyped
from angiolift.io.names import ITK_SUFFIXES, MASK_SUFFIXES, image_suffix
from angiolift.io.nifti import write_nifti
from angiolift.io.volume import Label, Volume


def check_output(
    path: str | Path, *, scan: Volume | Nifti1Image | None = None, overwrite: bool = False
) -> None:
    """Refuse a mask's path before the work of making the mask. `save_mask` checks the same."""
    path = Path(path)
    if image_suffix(path) not in MASK_SUFFIXES:
        raise InputError(f"{path}: not a mask's name. End it in one of {', '.join(MASK_SUFFIXES)}.")
    if scan is not None:
        scan = untyped(scan)
        series = scan.extra.get("dicom")
        if image_suffix(path) == ".dcm" and series is None:
            raise InputError(
                f"{path}: a DICOM SEG refers to its source series, and {source_of(scan)} is not DICOM. "
                "Give the DICOM scan, or write .nii.gz."
            )
        if image_suffix(path) == ".dcm" and scan.shape[0] * scan.shape[1] < 8:  # highdicom scrambles these.
            raise InputError(f"{path}: slices of under 8 pixels cannot be a DICOM SEG. Write .nii.gz.")
        inputs = [Path(source_of(scan)), *scan.extra.get("files", ())]
        if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
            raise InputError(f"{path}: the output is an input, which is never overwritten. Choose another.")
    refuse_existing(path, overwrite=overwrite)


def save_mask(
    mask: Nifti1Image | Label, path: str | Path, *, scan: Volume | Nifti1Image, overwrite: bool = False
) -> None:
    """Write a mask, or probabilities, on the scan's grid in the format that the suffix names."""
    path, mask, scan = Path(path), untyped(mask), untyped(scan)
    check_output(path, scan=scan, overwrite=overwrite)
    image = on_grid_of(scan, np.asfortranarray(align_to(mask, scan)))
    suffix = image_suffix(path)
    with atomic_path(path) as partial:
        if suffix == ".dcm":
            from angiolift.io.dicom.seg import write_seg

            write_seg(image, scan.extra["dicom"], partial)
        elif suffix in ITK_SUFFIXES:
            from angiolift.io.itk_formats import write_itk

            write_itk(image, partial)
        else:
            write_nifti(image, partial)
