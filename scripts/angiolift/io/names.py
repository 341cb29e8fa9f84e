"""What a path's name says: its format, and the name of the scan in it."""

import os
from collections.abc import Iterator
from pathlib import Path

NIFTI_SUFFIXES = (".nii.gz", ".nii", ".hdr.gz", ".hdr", ".img.gz", ".img")
ITK_SUFFIXES = (".nrrd", ".nhdr", ".mha", ".mhd")
MASK_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha", ".dcm")


def image_suffix(path: str | Path) -> str:
    """The known suffix that `path` ends in, in lower case, or ""."""
    name = Path(path).name.lower()
    return next((s for s in (*NIFTI_SUFFIXES, *ITK_SUFFIXES, ".dcm", ".zip") if name.endswith(s)), "")


def scan_name(path: str | Path) -> str:
    """The name without its image suffix. Other dots stay, and a folder keeps its whole name."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (resolving would take a link's target's name)
    return path.name if path.is_dir() else path.name[: len(path.name) - len(image_suffix(path))]


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def files_under(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The visible files at any depth, in order of name. Links are followed, except in circles."""
    real = folder.resolve()
    if real in _above:
        return
    for path in sorted(folder.iterdir()):
        if is_hidden(path.name):
            continue
        if path.is_dir():
            yield from files_under(path, _above | {real})
        elif path.is_file() or not path.exists():  # A broken link is a scan to report; a pipe is not.
            yield path
