"""The way in for every scan, label and mask."""

from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Image, Nifti1Pair
from nibabel.spatialimages import SpatialImage

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.geometry import geometry_of, states_orientation
from angiolift.io.image import UNKNOWN_ORIENTATION, affine_mm, from_affine, source_of, voxels, with_geometry
from angiolift.io.names import ITK_SUFFIXES, NIFTI_SUFFIXES, image_suffix
from angiolift.io.nifti import read_nifti
from angiolift.io.sniff import is_dicom_file
from angiolift.io.volume import Scan, Volume


def load_scan(path: str | Path, *, series: int | None = None) -> Nifti1Image:
    """Read a scan in any supported format as a 3D image in memory.

    Args:
        path: An image file, or DICOM as a folder, a zip, a DICOMDIR or one slice of the series.
        series: Which volume of a DICOM study to read, by its number in the list that a refusal gives.

    Returns:
        The image. Its `extra` holds "source", "notes" for the user and, for DICOM, "modality".

    Raises:
        InputError: The input is not one whole, regular 3D volume.
    """
    scan = _load(Path(path), series)
    if scan.extra.get("modality") == "SEG":
        raise InputError(f"{path}: a DICOM SEG is a mask, not a scan. Give the series that it refers to.")
    checks.check_not_constant(voxels(scan), path)
    return scan


def load_mask(path: str | Path) -> Nifti1Image:
    """Read a mask or a label, which may be empty."""
    return _load(Path(path), None)


def as_scan(scan: str | Path | SpatialImage, *, series: int | None = None) -> Nifti1Image:
    """`load_scan` for a path; the same checks, without a copy, for an image in memory."""
    if isinstance(scan, str | Path):
        return load_scan(scan, series=series)
    if isinstance(scan, Scan):
        return untyped(scan)
    if not isinstance(scan, SpatialImage):
        raise InputError(f"a scan must be a path or a nibabel image, not {type(scan).__name__}.")
    source = source_of(scan)
    shape = checks.volume_shape(scan.shape, source)
    checks.check_grey(scan.dataobj.dtype, source)  # type: ignore[attr-defined]
    affine = scan.header.get_best_affine() if scan.affine is None else scan.affine
    checks.check_affine(affine, source)
    with checks.decoding(source, "an image"):
        array = np.asarray(scan.dataobj).reshape(shape)
    checks.check_not_constant(array, source)
    is_nifti = isinstance(scan, Nifti1Pair)
    image = with_geometry(array, scan.header, affine) if is_nifti else from_affine(array, affine)
    image.extra.update(scan.extra)
    return _finished(image, source)


def read_scan(source: str | Path | SpatialImage | Scan, series: int | str | None = None) -> Scan:
    """Read and check a scan. One that is already a `Scan` is returned as it is."""
    return source if isinstance(source, Scan) else typed(as_scan(source, series=series))  # type: ignore[arg-type]


def typed(image: Nifti1Image) -> Scan:
    notes, path = image.extra.get("notes", []), Path(source_of(image))
    return Scan(
        voxels=voxels(image),
        affine=affine_mm(image),
        header=geometry_of(image.header),
        source=source_of(image),
        notes=notes,
        is_oriented=UNKNOWN_ORIENTATION not in notes and states_orientation(image.header),
        files=image.extra.get("files") or [path],
        modality=image.extra.get("modality") or None,
        stack=image.extra.get("dicom"),
    )


def untyped(scan: Volume | Nifti1Image) -> Nifti1Image:
    if not isinstance(scan, Volume):
        return scan
    image = scan.on_grid(scan.voxels)
    image.extra.update(source=scan.source, notes=scan.notes, files=scan.files)
    if isinstance(scan, Scan):
        image.extra.update(modality=scan.modality, dicom=scan.stack)
    return image


def _load(path: Path, series: int | None) -> Nifti1Image:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path}: the file is empty. Copy or export it again.")
    suffix = image_suffix(path)
    if path.is_dir() or suffix in (".zip", ".dcm") or is_dicom_file(path):
        from angiolift.io.dicom.read import read_dicom

        return _finished(read_dicom(path, series), path)
    if path.is_file() and suffix in NIFTI_SUFFIXES:
        return _finished(read_nifti(path), path)
    if path.is_file() and suffix in ITK_SUFFIXES:
        from angiolift.io.itk_formats import read_itk

        return _finished(read_itk(path), path)
    raise InputError(f"{path}: not an image in a known format. Give NIfTI, NRRD, MetaImage or DICOM.")


def _finished(image: Nifti1Image, source: object) -> Nifti1Image:
    checks.check_spacing(affine_mm(image), source)
    image.extra["source"] = str(source)
    image.extra.setdefault("notes", [])
    return image
