"""What a path's name says: its format, and the name of the scan in it."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from angiolift.errors import InputError

NIFTI_SUFFIXES = (".nii.gz", ".nii", ".hdr.gz", ".hdr", ".img.gz", ".img")
ITK_SUFFIXES = (".nrrd", ".nhdr", ".mha", ".mhd")
NIBABEL_SUFFIXES = (".mgz", ".mgh", ".mnc.gz", ".mnc", ".par", ".rec", ".head", ".nii.bz2")
MASK_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha", ".dcm")
# The files by which scans are found: a pair goes by its header.
IMAGE_SUFFIXES = frozenset(NIFTI_SUFFIXES + ITK_SUFFIXES + NIBABEL_SUFFIXES) - {".img.gz", ".img", ".rec"}

OTHER_HALF = {
    **dict.fromkeys((".hdr", ".hdr.gz"), (".img", ".img.gz")),
    **dict.fromkeys((".img", ".img.gz"), (".hdr", ".hdr.gz")),
    ".par": (".rec",),
    ".rec": (".par",),
    ".head": (".brik", ".brik.gz"),
}

_ZIPPED_NIFTI = (".nii.gz.zip", ".nii.zip")
_KNOWN_SUFFIXES = (*NIFTI_SUFFIXES, *ITK_SUFFIXES, *NIBABEL_SUFFIXES, ".dcm", ".zip")


def image_suffix(path: str | Path) -> str:
    """The known suffix that `path` ends in, in lower case, or ""."""
    name = Path(path).name.lower()
    return next((suffix for suffix in _KNOWN_SUFFIXES if name.endswith(suffix)), "")


def scan_name(path: str | Path) -> str:
    """The name without its image suffix. Other dots stay, and a folder keeps its whole name."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (resolving would take a link's target's name)
    suffix = next((end for end in _ZIPPED_NIFTI if path.name.lower().endswith(end)), image_suffix(path))
    return path.name if is_folder(path) else path.name[: len(path.name) - len(suffix)]


def other_half(path: Path) -> Path | None:
    """The header or the data of a pair of files, with its suffix in either case, if it is there."""
    suffixes = OTHER_HALF.get(image_suffix(path), ())
    endings = (form for end in suffixes for form in (end, end.upper(), end.upper().replace(".GZ", ".gz")))
    return next(filter(os.path.isfile, (path.with_name(scan_name(path) + end) for end in endings)), None)


def with_other_half(path: Path) -> list[Path]:
    """The one or two files of an image, which must be there."""
    if not (suffixes := OTHER_HALF.get(image_suffix(path))):
        return [path]
    if other := other_half(path):
        return [path, other]
    name = scan_name(path) + suffixes[0]
    raise InputError(f"{path}: its other half, {name}, is missing. Put both in one folder.")


def printable(value: object) -> str:
    """A name from a file's header, fit for a message."""
    return "".join(letter if letter.isprintable() else " " for letter in str(value)[:64])


def is_folder(path: Path) -> bool:
    """False, not an error, for a path that may not be looked at."""
    return os.path.isdir(path)  # noqa: PTH112


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def is_dicomdir(path: Path) -> bool:
    return path.name.upper() == "DICOMDIR" and path.is_file()


def files_in(folder: Path) -> list[Path]:
    """The visible files of the folder itself."""
    return [file for file in sorted(folder.iterdir()) if file.is_file() and not is_hidden(file.name)]


def files_under(
    folder: Path,
    unreadable: Callable[[Path, OSError], None] | None = None,
    _above: frozenset[str] = frozenset(),
) -> Iterator[Path]:
    """The visible files at any depth, in order of name. Links are followed, except in circles.

    A broken link counts as a file, to be reported. A folder that cannot be read goes to `unreadable`.
    """
    real = os.path.realpath(folder)
    if real in _above:
        return
    try:
        paths = sorted(path for path in folder.iterdir() if not is_hidden(path.name))
    except OSError as error:
        if unreadable is None:
            raise
        unreadable(folder, error)
        return
    for path in paths:
        if is_folder(path):
            yield from files_under(path, unreadable, _above | {real})
        elif os.path.isfile(path) or not os.path.exists(path):  # noqa: PTH110, PTH113 (these never raise)
            yield path
