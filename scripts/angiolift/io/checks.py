"""The refusals that all formats share. Those of a header run before any voxel is read."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from angiolift.errors import InputError

MAX_VOXELS = 2**31
MAX_AXIS = 2**15 - 1  # The most that a NIfTI-1 header, and so a mask, can state.
SPACING_RANGE_MM = (0.005, 100.0)
WORKING_BYTES_PER_VOXEL = 8  # Beside the stored values: two volumes of float32.
_SURELY_AT_HAND = 1 << 28


def volume_shape(shape: Sequence[int], source: object) -> tuple[int, ...]:
    """The three sides of a single 3D volume, without trailing axes of length 1."""
    if 1 in (sides := grid_shape(shape, source)):
        raise _single_slice(sides, source)
    return sides


def grid_shape(shape: Sequence[int], source: object) -> tuple[int, ...]:
    """As `volume_shape`, but a side may be one voxel long, as that of a cropped label may."""
    shape = tuple(int(side) for side in shape)
    size = "×".join(map(str, shape))
    if min(shape, default=0) < 1:
        raise InputError(f"{source}: the image is empty ({size} voxels). Export the scan again.")
    if (volumes := math.prod(shape[3:])) > 1:
        raise InputError(f"{source}: a 4D image of {volumes} volumes. Save the one to use as a 3D image.")
    if len(shape) < 3:
        raise _single_slice(shape, source)
    if math.prod(shape) > MAX_VOXELS or max(shape) > MAX_AXIS:
        raise InputError(
            f"{source}: too large: its header states {size} voxels, and the limit is {MAX_VOXELS:,} "
            f"({MAX_AXIS:,} a side). Crop the scan, or export it again if that size is wrong."
        )
    return shape[:3]


def _single_slice(shape: Sequence[int], source: object) -> InputError:
    return InputError(f"{source}: a single 2D slice ({'×'.join(map(str, shape))}). Give the whole 3D volume.")


def check_room_for(voxel_count: int, dtype: np.dtype, source: object) -> None:
    """Refuse a volume that could be read, but not worked on."""
    check_memory(voxel_count * (dtype.itemsize + WORKING_BYTES_PER_VOXEL), source)


def check_memory(needed_bytes: float, source: object) -> None:
    if needed_bytes <= _SURELY_AT_HAND:
        return
    from angiolift.io.memory import memory_at_hand

    if needed_bytes > (at_hand := memory_at_hand()):
        raise InputError(
            f"{source}: too large for the memory at hand: it needs {needed_bytes / 1e9:.1f} GB or more, and "
            f"{at_hand / 1e9:.1f} GB is free. Crop it, or use a machine with more memory."
        )


def check_grey(dtype: np.dtype, source: object, channels: int = 1) -> None:
    if dtype.kind == "c":
        raise InputError(f"{source}: its voxels are complex numbers. Give the magnitude image.")
    if dtype.kind not in "biuf" or channels > 1:
        raise InputError(
            f"{source}: a colour (RGB) or 4D image, with several values in each voxel. "
            "Give the scan as one 3D volume in grey values."
        )


def check_affine(affine: np.ndarray, source: object) -> None:
    """Refuse an affine, in any unit, that does not span a volume."""
    axes = affine[:3, :3]
    if (
        not np.isfinite(affine).all()
        or abs(np.linalg.det(axes)) <= 1e-3 * np.linalg.norm(axes, axis=0).prod()
    ):
        raise InputError(f"{source}: its affine is singular or not finite. Convert the scan again.")


def check_spacing(affine_mm: np.ndarray, source: object) -> None:
    spacing = np.linalg.norm(affine_mm[:3, :3], axis=0)
    least, most = SPACING_RANGE_MM
    if spacing.min() < least or spacing.max() > most:
        raise InputError(
            f"{source}: a voxel spacing of {'×'.join(f'{side:.3g}' for side in spacing)} mm is outside "
            f"{least:g} to {most:g} mm. Correct the spacing or its unit in the header."
        )


def check_complete(found: int, stated: int, source: object) -> None:
    if found < stated:
        raise InputError(
            f"{source}: truncated: its header states {stated:,} bytes of voxels, and it holds "
            f"{max(found, 0):,}. Copy or export it again."
        )


def check_not_constant(array: np.ndarray, source: object) -> None:
    # A sparse sample settles it for any real scan.
    for part in (array[::7, ::7, ::7], array):
        values = part[np.isfinite(part)] if part.dtype.kind == "f" else part
        if values.size and values.min() < values.max():
            return
    raise InputError(f"{source}: the image is constant, so there is nothing to segment. Check its export.")


@contextmanager
def decoding(source: object, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into one line. Its own text may quote the file."""
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise InputError(
            f"{source}: too large for the memory at hand. Crop it, or free some memory."
        ) from None
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"{source}: cannot open {error.filename}: {error.strerror}.") from None
        raise InputError(f"{source}: truncated, damaged or not {kind}. Copy or export it again.") from None
