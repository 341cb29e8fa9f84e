"""The files: `NAME_axial.png`, `NAME_coronal.png` and `NAME_sagittal.png`, one pixel for each voxel."""

import re
from pathlib import Path

import numpy as np
from PIL import Image

from angiolift.errors import InputError
from angiolift.files import atomic_path
from angiolift.io import VIEW_AXES, Scan, finite, upright
from angiolift.io.checks import decoding
from angiolift.io.names import files_under

_VIEW = re.compile(rf"_({'|'.join(VIEW_AXES)})\.png$", re.IGNORECASE)
_DARKEST = 16  # No picture holds black, so none can be mistaken for a mask.
_MM_PER_INCH = 25.4


def painted_name(path: Path) -> str | None:
    """The name of the scan that this is a picture of, or None for any other file."""
    match = _VIEW.search(path.name)
    return path.name[: match.start()] if match else None


def find_painted(folder: Path) -> list[Path]:
    """One picture for each scan that has any. It stands for all three."""
    pictures = (path for path in files_under(folder) if painted_name(path))
    return list({(path.parent, painted_name(path)): path for path in reversed(list(pictures))}.values())


def picture_paths(folder: Path, name: str) -> dict[str, Path]:
    """By view. A paint program may have saved the suffix in capitals."""
    spellings = {view: [folder / f"{name}_{view}{end}" for end in (".png", ".PNG")] for view in VIEW_AXES}
    return {view: next(filter(Path.exists, paths), paths[0]) for view, paths in spellings.items()}


def mips_of(scan: Scan) -> dict[str, np.ndarray]:
    """By view, the greys of each picture as it is written."""
    ras, mips = scan.axes.orient(finite(scan.voxels)), {}
    for view, axis in VIEW_AXES.items():
        mip = ras.max(axis)
        darkest, brightest = np.percentile(mip, (1, 99.7))
        window = (darkest, brightest if brightest > darkest else max(mip.max(), darkest + 1))
        mips[view] = upright(np.interp(mip, window, (_DARKEST, 255))).astype(np.uint8)
    return mips


def save_mips(scan: Scan, paths: dict[str, Path]) -> None:
    """The views in `paths`: grey pictures, stored in colour so that paint keeps its own."""
    mips = mips_of(scan)
    for view, path in paths.items():
        dots_per_inch = _MM_PER_INCH / np.delete(scan.axes.spacing, VIEW_AXES[view])
        with atomic_path(path) as partial:
            Image.fromarray(mips[view]).convert("RGB").save(partial, dpi=tuple(dots_per_inch))


def read_picture(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """The RGBA pixels of a picture that must have `shape`, in rows and columns."""
    if not path.is_file():
        raise InputError(f"{path}: missing. A painted label needs all three views, as PNG files.")
    with decoding(path, "a PNG picture"), Image.open(path) as picture:
        if picture.size != shape[::-1]:
            raise InputError(
                f"{path}: has {picture.width}×{picture.height} pixels, and its scan's MIP has "
                f"{shape[1]}×{shape[0]}. Save it without scaling, cropping or turning."
            )
        return np.asarray(picture.convert("RGBA"))
