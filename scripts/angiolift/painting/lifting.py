"""From three painted views to a 3D label.

A vessel voxel is painted in all three views, but so is many a voxel where strokes merely cross. The scan
tells them apart: the vessel is where those rays are brightest.
"""

from pathlib import Path

import numpy as np
from scipy import ndimage

from angiolift.errors import InputError
from angiolift.io import VIEW_AXES, Scan, finite, places_of, upright
from angiolift.painting.paint import painted_pixels
from angiolift.painting.pictures import mips_of, painted_name, picture_paths, read_picture

_BACKGROUND_MM = 20  # Wider than any vessel.
_NOISE_PERCENTILE = 95
_LEAST_AGREEMENT = 0.6


def load_painted(picture: Path, scan: Scan) -> np.ndarray:
    """The boolean label, on the scan's grid, of the three pictures that `picture` is one of."""
    axes, mips = scan.axes, mips_of(scan)
    paths = picture_paths(picture.parent, str(painted_name(picture)))
    painted = {axis: _read_paint(paths[view], mips[view]) for view, axis in VIEW_AXES.items()}
    crossings = painted[0][None] & painted[1][:, None] & painted[2][:, :, None]
    for view, axis in VIEW_AXES.items():
        if crossings.any(axis).sum() < _LEAST_AGREEMENT * painted[axis].sum():
            raise InputError(
                f"{paths[view]}: much of its paint has no counterpart in the other two views. "
                "Paint the same vessels in all three, and do not flip them."
            )
    return axes.restore(brightest_of(crossings, axes.orient(finite(scan.voxels)), axes.spacing))


def brightest_of(crossings: np.ndarray, volume: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The crossings whose contrast, on average over their three rays, is over half of the ray's highest."""
    label = np.zeros_like(crossings)
    if not crossings.any():
        return label
    window = (_BACKGROUND_MM / spacing).astype(int) | 1
    contrast = volume - ndimage.uniform_filter(volume, window, np.float32)
    places = places_of(crossings)
    inside, share = contrast[places], 0.0
    for axis in range(3):
        rays = _without(places, axis)
        highest = np.full(_without(crossings.shape, axis), np.finfo(np.float32).tiny)
        np.maximum.at(highest, rays, inside)
        share += inside.clip(min=0) / highest[rays] / 3
    # A broad stroke covers rays with no vessel on them, whose highest is only noise.
    beside = contrast[ndimage.binary_dilation(crossings) & ~crossings]
    label[places] = (share > 0.5) & (inside > np.percentile(beside, _NOISE_PERCENTILE))
    return label


def _read_paint(path: Path, mip: np.ndarray) -> np.ndarray:
    """As a RAS projection."""
    pixels = read_picture(path, mip.shape)
    try:
        return upright(painted_pixels(pixels, mip))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _without(items: tuple, axis: int) -> tuple:
    return items[:axis] + items[axis + 1 :]
