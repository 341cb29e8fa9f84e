"""Read one volume from DICOM, however the user points at it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.archive import open_zip
from angiolift.io.dicom.angiograms import is_auxiliary
from angiolift.io.dicom.choice import choose_one
from angiolift.io.dicom.export import MOST_DAMAGED_IN_A_ZIP, Export, read_export
from angiolift.io.dicom.frames import read_frames
from angiolift.io.dicom.header import Member
from angiolift.io.dicom.origin import Stack
from angiolift.io.dicom.pixels import read_voxels
from angiolift.io.dicom.privacy import libraries_silenced
from angiolift.io.dicom.seg_read import read_seg
from angiolift.io.dicom.series import Series
from angiolift.io.dicom.stack import stack_slices
from angiolift.io.geometry import geometry_at
from angiolift.io.names import files_in, files_under, image_suffix, is_dicomdir
from angiolift.io.volume import Label, Scan, Volume


def read_dicom(path: Path, wanted: int | str | None, labelled: Volume | None = None) -> Scan | Label:
    """`path` is a folder, a zip, a DICOMDIR, one file that stands for its series, or a SEG of `labelled`."""
    with libraries_silenced(), checks.decoding(path, "valid DICOM"):
        if path.is_dir() or is_dicomdir(path):
            files = files_under(path if path.is_dir() else path.parent)
            return _read_export(read_export(files), wanted, path, labelled)
        if image_suffix(path) == ".zip":
            with open_zip(path) as members:
                return _read_export(read_export(members, MOST_DAMAGED_IN_A_ZIP), wanted, path, labelled)
        given = read_frames(path)
        if given and given[0].instance.is_seg:
            return read_seg(given[0].instance, labelled)
        if not (given and given[0].instance.pixels):
            raise InputError(f"{path}: not a DICOM image. Give a slice of the series, or its folder.")
        export = read_export(dict.fromkeys([*files_in(path.parent), path]), most_damaged=0)
        own = next(series for series in export.series if any(one.file == path for one in series.instances))
        _check_series_ends_here(own, path)
        return _read_chosen(Export([own], misnamed=export.misnamed), wanted, path)


def read_listed(path: Path, files: Sequence[Path], notes: Sequence[str]) -> Scan:
    """Read the series that a listing found in these files, which lie in `path` if that is a zip."""
    with libraries_silenced(), checks.decoding(path, "valid DICOM"):
        if path.is_dir() or image_suffix(path) != ".zip":
            return _read_files(files, path, notes)
        with open_zip(path) as members:
            names = set(files)
            return _read_files([member for member in members if Path(str(member)) in names], path, notes)


def _read_files(files: Sequence[Member], path: Path, notes: Sequence[str]) -> Scan:
    export = read_export(files, most_damaged=0)
    if len(export.series) != 1 or len(export.series[0].instances) != len(files):
        raise InputError(f"{path}: its files have changed since they were listed. Run again.")
    return _read_series(export.series[0], export, path, notes)


def _read_export(
    export: Export, wanted: int | str | None, path: Path, labelled: Volume | None
) -> Scan | Label:
    segs = [frame.instance for frame in export.others if frame.instance.is_seg]
    if len(segs) == 1 and not (export.series or export.damaged):  # As an archive exports a SEG.
        return read_seg(segs[0], labelled)
    return _read_chosen(export, wanted, path)


def _read_chosen(export: Export, wanted: int | str | None, path: Path) -> Scan:
    try:
        series = choose_one(export.series, wanted, path)
    except InputError:
        export.check_undamaged()
        raise
    export.check_undamaged(series)
    return _read_series(series, export, path, export.notes_on(series))


def _read_series(series: Series, export: Export, path: Path, notes: Sequence[str]) -> Scan:
    slices, affine = stack_slices(series.frames, path)
    files = [one.file for found in export.series for one in found.instances if isinstance(one.file, Path)]
    return Scan(
        voxels=read_voxels(slices, path),
        affine=affine,
        header=geometry_at(affine),
        source=str(path),
        notes=[*notes, *_doubts(series)],
        files=files or [path],
        modality=series.acquisition.modality or None,
        series=series.title,
        stack=Stack.of(slices),
    )


def _doubts(series: Series) -> list[str]:
    doubts = [f"{series} looks like a localiser or a MIP, not a 3D volume"] if is_auxiliary(series) else []
    # The loss of a series' first or last slices leaves no gap to refuse it by.
    if (count := len(series.instances)) > 1:
        if (first := min(instance.number for instance in series.instances)) > 1:
            doubts.append(f"the series starts at image number {first:g}: earlier slices may be missing")
        elif (stated := series.acquisition.stated_images) > count:
            doubts.append(f"the series has {count} of {stated:g} acquired images: slices may be missing")
    return doubts


def _check_series_ends_here(series: Series, path: Path) -> None:
    """Some exports start a new folder every so many files, so look into the one before and after."""
    folder, identity = path.absolute().parent, series.instances[0].identity
    positions = {frame.position for frame in series.filed}
    neighbours = []
    with suppress(OSError, InputError):
        siblings = sorted(sibling for sibling in folder.parent.iterdir() if sibling.is_dir())
        for sibling in [s for s in siblings if s < folder][-1:] + [s for s in siblings if s > folder][:1]:
            files = files_in(sibling)
            neighbours += [frame for file in files[:1] + files[-1:] for frame in read_frames(file)]
    for other in neighbours:
        if identity.series and other.instance.identity == identity and other.position not in positions:
            raise InputError(
                f"{path}: its series goes on in {other.instance.path.parent}. Give the folder above both."
            )
