"""The way in for every scan, and for the files of labels."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from nibabel.nifti1 import Nifti1Image
from nibabel.spatialimages import SpatialImage

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.archive import open_zip, unpacked, zipped_images
from angiolift.io.names import ITK_SUFFIXES, NIBABEL_SUFFIXES, NIFTI_SUFFIXES, image_suffix, is_folder
from angiolift.io.nibabel_images import from_nibabel, read_with_nibabel
from angiolift.io.nifti import read_nifti
from angiolift.io.sniff import HEAD_BYTES, has_dicom_mark, is_dicom_file
from angiolift.io.volume import Label, Scan, Volume

_UNKNOWN_ORIENTATION = "the file does not say how the patient lay, so left and right may be swapped"
_LOADED = "angiolift"  # Where the image that `load_scan` returns keeps its Scan, for `read_scan`.


def read_scan(source: str | Path | SpatialImage | Scan, series: int | str | None = None) -> Scan:
    """Read and check a scan. An image in memory is not copied, and a `Scan` is returned as it is.

    Args:
        source: An image file; DICOM as a folder, a zip, a DICOMDIR or one slice; or an image in memory.
        series: Which volume of a DICOM study to read in place of its angiogram: its number in the list
            that a refusal gives, or a part of its description.

    Raises:
        InputError: The input is not one whole, regular 3D volume.
    """
    if isinstance(source, Scan):
        return source
    scan = _checked(read_volume(source, series))
    if isinstance(source, SpatialImage) and (loaded := source.extra.get(_LOADED)):
        is_unmoved = scan.shape == loaded.shape and (abs(scan.affine - loaded.affine) < 1e-4).all()
        if is_unmoved:
            return replace(loaded, voxels=scan.voxels)
        return replace(scan, source=loaded.source, notes=loaded.notes, modality=loaded.modality)
    return scan


def load_scan(path: str | Path, *, series: int | str | None = None) -> Nifti1Image:
    """Read a scan in any supported format as a 3D nibabel image in memory.

    Args:
        path: An image file, or DICOM as a folder, a zip, a DICOMDIR or one slice of the series.
        series: Which volume of a DICOM study to read in place of its angiogram: its number in the list
            that a refusal gives, or a part of its description.

    Raises:
        InputError: The input is not one whole, regular 3D volume.
    """
    scan = read_scan(path, series)
    image = scan.on_grid(scan.voxels)
    image.extra[_LOADED] = scan
    return image


def read_listed_scan(read: Callable[..., Scan | Label], *where: object) -> Scan:
    """Check a scan that a listing has its own way to read."""
    return _checked(_placed(read(*where)))


def read_volume(
    source: str | Path | SpatialImage, series: int | str | None = None, labelled: Volume | None = None
) -> Scan | Label:
    """Whatever is there, with its values unchecked. Only a file of segments gives a `Label`."""
    return _placed(_read(source, series, labelled))


def _placed(volume: Scan | Label) -> Scan | Label:
    checks.check_spacing(volume.affine, volume.source)
    return volume if volume.is_oriented else replace(volume, notes=[*volume.notes, _UNKNOWN_ORIENTATION])


def _read(
    source: str | Path | SpatialImage, series: int | str | None, labelled: Volume | None
) -> Scan | Label:
    if isinstance(source, SpatialImage):
        if series is not None:
            raise no_series_in("the image")
        return from_nibabel(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a scan or mask must be a path or a nibabel image, not {type(source).__name__}.")
    path = Path(source)
    _check_is_there(path)
    suffix = "" if is_folder(path) else image_suffix(path)
    zipped = zipped_images(path) if suffix == ".zip" else []
    if zipped and series is None and not _zips_dicom(path):
        if len(zipped) > 1:
            raise InputError(
                f"{path}: holds {len(zipped)} images. Unpack it, or give a folder as the output."
            )
        return read_zipped(path, zipped[0])
    if is_folder(path) or suffix in (".zip", ".dcm") or is_dicom_file(path):
        from angiolift.io.dicom.read import read_dicom

        return read_dicom(path, series, labelled)
    if series is not None:
        raise no_series_in(path)
    if suffix in NIFTI_SUFFIXES:
        return read_nifti(path)
    if suffix in NIBABEL_SUFFIXES:
        return read_with_nibabel(path)
    if suffix in ITK_SUFFIXES:
        from angiolift.io.itk_formats import read_itk

        return read_itk(path)
    raise InputError(f"{path}: not an image in a known format. Give NIfTI, NRRD, MetaImage or DICOM.")


def no_series_in(source: object) -> InputError:
    return InputError(f"{source}: not DICOM, so it has no series to choose from. Leave out --series.")


def _checked(scan: Scan | Label) -> Scan:
    if isinstance(scan, Label):
        raise InputError(
            f"{scan.source}: a segmentation is a mask, not a scan. Give the scan that it labels."
        )
    checks.volume_shape(scan.shape, scan.source)
    checks.check_not_constant(scan.voxels, scan.source)
    return scan


def _check_is_there(path: Path) -> None:
    try:
        size = path.stat().st_size
    except OSError as error:
        if os.path.islink(path):  # noqa: PTH114 (this never raises)
            raise InputError(f"{path}: a link that leads nowhere. Mend or remove it.") from None
        cause = "no such file or folder" if isinstance(error, FileNotFoundError) else error.strerror
        raise InputError(f"{path}: {cause}. Check the path.") from None
    if not (size or is_folder(path)):
        raise InputError(f"{path}: the file is empty. Copy or export it again.")


def _zips_dicom(path: Path) -> bool:
    with open_zip(path) as members, checks.decoding(path, "a zip"):
        for member in members:
            with member.open("rb") as stream:
                if has_dicom_mark(stream.read(HEAD_BYTES)):
                    return True
    return False


def read_zipped(archive: Path, name: str) -> Scan | Label:
    with unpacked(archive, name) as path:
        return replace(_read(path, None, None), source=str(archive / name), files=[archive])
