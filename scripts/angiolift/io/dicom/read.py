"""Read one volume from DICOM, however the user points at it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nibabel.nifti1 import Nifti1Image

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.dicom.export import Instance, Member, open_export, read_instance, read_instances
from angiolift.io.dicom.pixels import read_voxels
from angiolift.io.dicom.privacy import libraries_silenced
from angiolift.io.dicom.series import Series, choose_series, frames_of, group_series, is_auxiliary
from angiolift.io.dicom.stack import Stack, stack_slices
from angiolift.io.image import from_affine
from angiolift.io.names import image_suffix, is_hidden


def read_dicom(path: Path, number: int | None) -> Nifti1Image:
    """`path` is a folder, a zip, a DICOMDIR, a SEG, or one file that stands for its series."""
    with libraries_silenced(), checks.decoding(path, "valid DICOM"):
        is_dicomdir = path.is_file() and path.name.upper() == "DICOMDIR"
        if is_dicomdir or path.is_dir() or image_suffix(path) == ".zip":
            with open_export(path.parent if is_dicomdir else path) as files:
                instances = read_instances(files)
                return _read_volume(instances, number, path, _unreadable(files, instances))
        given = read_instance(path)
        if given is None:
            raise InputError(f"{path}: not a DICOM image. Give a slice of the series, or its folder.")
        if given.is_segmentation:
            return _read_seg(given, path)
        beside = _visible_files(path.parent)
        instances = read_instances(beside if path in beside else [path, *beside])
        own = [one for one in instances if one.header.SeriesInstanceUID == given.header.SeriesInstanceUID]
        _check_series_ends_here(own, path)
        return _read_volume(own, number, path, _unreadable(beside, instances))


def _read_volume(instances: list[Instance], number: int | None, path: Path, notes: list[str]) -> Nifti1Image:
    series = choose_series(group_series(instances), number, path)
    image = _image(stack_slices(series, path))
    if (count := len({instance.header.SeriesInstanceUID for instance in instances})) > 1:
        notes.append(f"of {count} series, read {series}")
    if is_auxiliary(series):
        notes.append(f"{series} looks like a localiser or a MIP, not a 3D volume")
    # The loss of a series' first or last slices leaves no gap to refuse it by.
    own = [one.header for one in instances if one.header.SeriesInstanceUID == series.header.SeriesInstanceUID]
    if len(own) > 1:
        if (first := min(int(header.get("InstanceNumber") or 0) for header in own)) > 1:
            notes.append(f"the series starts at image number {first}: earlier slices may be missing")
        elif (stated := int(series.header.get("ImagesInAcquisition") or 0)) > len(own):
            notes.append(f"the series has {len(own)} of {stated} acquired images: slices may be missing")
    image.extra.update(notes=notes, files=[one.file for one in instances if isinstance(one.file, Path)])
    return image


def _read_seg(seg: Instance, path: Path) -> Nifti1Image:
    try:
        stack = stack_slices(Series(frames_of(seg)), path)
    except InputError:
        raise InputError(
            f"{path}: only a DICOM SEG of one segment, with its empty frames kept, is read. "
            "Convert this one to NIfTI or NRRD."
        ) from None
    return _image(stack)


def _image(stack: Stack) -> Nifti1Image:
    image = from_affine(read_voxels(stack), stack.affine)
    image.extra.update(modality=str(stack.frames[0].instance.header.get("Modality", "")), dicom=stack)
    return image


def _unreadable(files: Sequence[Member], instances: list[Instance]) -> list[str]:
    read = {str(instance.file) for instance in instances}
    names = [file.name for file in files if image_suffix(file.name) == ".dcm" and str(file) not in read]
    return [f"left out {len(names)} .dcm files that are not DICOM, such as {names[0]}"] if names else []


def _check_series_ends_here(own: list[Instance], path: Path) -> None:
    """Some exports start a new folder every so many files, so look into the one before and after."""
    folder = path.absolute().parent
    series = own[0].header.SeriesInstanceUID
    known = {instance.header.get("SOPInstanceUID") for instance in own}
    neighbours: list[Instance] = []
    with suppress(OSError, InputError):
        siblings = sorted(sibling for sibling in folder.parent.iterdir() if sibling.is_dir())
        for sibling in [s for s in siblings if s < folder][-1:] + [s for s in siblings if s > folder][:1]:
            files = _visible_files(sibling)
            neighbours += read_instances(files[:1] + files[-1:])
    for other in neighbours:
        if other.header.SeriesInstanceUID == series and other.header.get("SOPInstanceUID") not in known:
            raise InputError(
                f"{path}: its series goes on in {other.file.parent}. Give the folder above both."
            )


def _visible_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.iterdir()) if file.is_file() and not is_hidden(file.name)]
