"""Read one volume from DICOM, however the user points at it."""

from pathlib import Path

from nibabel.nifti1 import Nifti1Image

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.dicom.export import Instance, open_export, read_instance, read_instances
from angiolift.io.dicom.pixels import read_voxels
from angiolift.io.dicom.privacy import libraries_silenced
from angiolift.io.dicom.series import Series, choose_series, group_series
from angiolift.io.dicom.stack import stack_slices
from angiolift.io.image import from_affine
from angiolift.io.names import image_suffix, is_hidden


def read_dicom(path: Path, number: int | None) -> Nifti1Image:
    """`path` is a folder, a zip, a DICOMDIR, or one file that stands for its series."""
    with libraries_silenced(), checks.decoding(path, "valid DICOM"):
        is_dicomdir = path.is_file() and path.name.upper() == "DICOMDIR"
        if is_dicomdir or path.is_dir() or image_suffix(path) == ".zip":
            with open_export(path.parent if is_dicomdir else path) as files:
                return _read_volume(read_instances(files), number, path)
        given = read_instance(path)
        if given is None:
            raise InputError(f"{path}: not a DICOM image. Give a slice of the series, or its folder.")
        return _read_volume(_with_its_series(given, path), number, path)


def _with_its_series(given: Instance, path: Path) -> list[Instance]:
    beside = [f for f in sorted(path.parent.iterdir()) if f != path and f.is_file() and not is_hidden(f.name)]
    uid = given.header.SeriesInstanceUID
    return [given, *(other for other in read_instances(beside) if other.header.SeriesInstanceUID == uid)]


def _read_volume(instances: list[Instance], number: int | None, path: Path) -> Nifti1Image:
    found = group_series(instances)
    series = choose_series(found, number, path)
    stack = stack_slices(series, path)
    image = from_affine(read_voxels(stack), stack.affine)
    image.extra.update(
        modality=str(series.header.get("Modality", "")),
        notes=_notes(series, len(found)),
        files=[instance.file for instance in instances if isinstance(instance.file, Path)],
        dicom=stack,
    )
    return image


def _notes(series: Series, series_count: int) -> list[str]:
    notes = []
    if series_count > 1:
        notes.append(f"read {series}, of {series_count} series")
    return notes
