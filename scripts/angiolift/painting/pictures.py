"""The files: `NAME_axial.png`, `NAME_coronal.png` and `NAME_sagittal.png`, one pixel for each voxel."""

import re
from pathlib import Path

import numpy as np
from nibabel import Nifti1Image
from PIL import Image

from angiolift.errors import InputError
from angiolift.files import atomic_path
from angiolift.io import VIEW_AXES, RasAxes, affine_mm, finite, upright, voxels
from angiolift.io.checks import decoding
from angiolift.io.names import files_under

_VIEW = re.compile(rf"_({'|'.join(VIEW_AXES)})\.png$", re.IGNORECASE)
_DARKEST = 16  # No picture holds black, so none can be mistaken for a mask.
_LEAST_COLOUR = 32
_MOST_PAINT = 0.9  # More is a coloured background.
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


def save_mips(scan: Nifti1Image, paths: dict[str, Path]) -> None:
    """Grey pictures, stored in colour so that paint keeps its own."""
    axes = RasAxes(scan.shape, affine_mm(scan))
    ras = axes.orient(finite(voxels(scan)))
    for view, axis in VIEW_AXES.items():
        mip = ras.max(axis)
        darkest, brightest = np.percentile(mip, (1, 99.7))
        window = (darkest, brightest if brightest > darkest else max(mip.max(), darkest + 1))
        picture = Image.fromarray(upright(np.interp(mip, window, (_DARKEST, 255))).astype(np.uint8))
        with atomic_path(paths[view]) as partial:
            picture.convert("RGB").save(partial, dpi=tuple(_MM_PER_INCH / np.delete(axes.spacing, axis)))


def read_paint(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Which pixels are painted, as a RAS projection of `shape`."""
    if not path.is_file():
        raise InputError(f"{path}: missing. A painted label needs all three views, as PNG files.")
    with decoding(path, "a PNG picture"), Image.open(path) as picture:
        if picture.size != shape:
            raise InputError(
                f"{path}: has {picture.width}×{picture.height} pixels, and its scan's MIP has "
                f"{shape[0]}×{shape[1]}. Save it without scaling, cropping or turning."
            )
        pixels = np.asarray(picture.convert("RGBA"))
    strength = _paint_strength(pixels)
    painted = None if strength is None else strength > strength.max() // _DARKEST
    if painted is None or painted.mean() > _MOST_PAINT:
        raise InputError(
            f"{path}: shows no paint that can be told from the rest. Paint the vessels in a colour, "
            "or save them alone, on black or on a transparent layer."
        )
    return upright(painted)


def _paint_strength(pixels: np.ndarray) -> np.ndarray | None:
    """Paint without colour must cover under half of the picture, or it may be the background."""
    colours, alpha = pixels[..., :3], pixels[..., 3]
    if (alpha == 0).mean() >= 0.5:
        return alpha
    brightness, colour = colours.max(-1), np.ptp(colours, -1) * (alpha > 0)
    if (brightness == 0).mean() >= 0.5:
        return brightness
    return colour if colour.max() >= _LEAST_COLOUR else None
