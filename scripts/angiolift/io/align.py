"""Put a label on a grid from which it differs in axis order, extent or rounding, without resampling."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from nibabel import orientations
from nibabel.affines import from_matvec

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.geometry import SCANNER_SPACE, geometry_at
from angiolift.io.volume import Label, Volume

# Below half a voxel, each voxel's nearest neighbour is still itself.
_MAX_SHIFT_VOXELS = 0.25


class _Fit(NamedTuple):
    """How a label lies on a grid."""

    order: np.ndarray  # Its flips and transposition.
    shape: tuple[int, ...]  # After them.
    start: np.ndarray  # Where its first voxel then is.
    shift: float  # How far its voxels' centres miss the grid's, at most.


def moved_onto(label: Label, grid: Volume) -> Label:
    """Padded with background where it was cropped. Refused if it marks anything outside the grid."""
    if label.shape == (1, 1, 1) and not label.voxels.any():  # Slicer's empty label, which lies nowhere.
        fit = _Fit(orientations.axcodes2ornt("RAS"), label.shape, np.zeros(3, int), 0)
    else:
        fit = _best_fit(label, grid)
    top, *covered = (_pasted(layer, fit, grid.shape) for layer in (label.voxels, *label.covered))
    if fit.shape != grid.shape and (lost := np.count_nonzero(label.voxels) - np.count_nonzero(top)):
        raise _another_grid(label, grid, f"{lost:,} of its marked voxels lie outside it")
    return replace(
        label,
        voxels=top,
        covered=tuple(covered),
        affine=grid.affine,
        header=grid.header,
        placed_by_itk=grid.placed_by_itk,
        is_oriented=grid.is_oriented,
    )


def on_one_grid(first: Label, second: Label) -> tuple[Label, Label]:
    """Both on the first one's grid, widened to hold the second: either may have been cropped."""
    if first.shape == (1, 1, 1):
        return moved_onto(first, second), second
    if second.shape != (1, 1, 1):
        fit = _best_fit(second, first)
        start, end = np.minimum(fit.start, 0), np.maximum(fit.start + fit.shape, first.shape)
        if (shape := checks.grid_shape(end - start, second.source)) != first.shape:
            checks.check_room_for(int(np.prod(shape)), first.voxels.dtype, second.source)
            margins, step = list(zip(-start, end - first.shape, strict=True)), from_matvec(np.eye(3), start)
            first = replace(
                first,
                voxels=np.pad(first.voxels, margins),
                covered=tuple(np.pad(layer, margins) for layer in first.covered),
                affine=first.affine @ step,
                header=geometry_at(first.affine @ step),
                placed_by_itk=first.itk_affine @ step,
            )
    return first, moved_onto(second, first)


def _best_fit(label: Label, grid: Volume) -> _Fit:
    """Where nibabel and ITK place either file differently, the label was drawn in the view of one of them."""
    views = [(label.affine, grid.affine), (label.itk_affine, grid.itk_affine)]
    if label.header["sform_code"] == SCANNER_SPACE:
        views.reverse()
    fits = [_fit(label.shape, np.linalg.solve(grids, own)) for own, grids in views]
    close = [fit for fit in fits if fit.shift <= _MAX_SHIFT_VOXELS]
    if whole := [fit for fit in close if fit.shape == grid.shape and not fit.start.any()]:
        return whole[0]
    # A label of the scan's size that lies elsewhere has lost its place, as has a crop that states none.
    states_place = label.header["sform_code"] or label.header["qform_code"]
    if states_place and (cropped := [fit for fit in close if fit.shape != grid.shape]):
        return cropped[0]
    fit = min(fits, key=lambda fit: fit.shift)
    if fit.shape != grid.shape:
        raise _another_grid(label, grid, f"{_size(fit.shape)} voxels against {_size(grid.shape)}")
    raise _another_grid(label, grid, f"up to {fit.shift + np.abs(fit.start).max():.1f} voxels apart")


def _fit(shape: tuple[int, ...], to_grid: np.ndarray) -> _Fit:
    order = orientations.io_orientation(to_grid)
    turned = to_grid @ orientations.inv_ornt_aff(order, shape)
    shape = tuple(shape[axis] for axis in np.argsort(order[:, 0]))
    start = np.rint(turned[:3, 3]).astype(int)
    corners = np.array(list(itertools.product(*((0, max(side - 1, 1)) for side in shape), [1])))
    return _Fit(order, shape, start, np.abs(corners @ (turned - from_matvec(np.eye(3), start)).T).max())


def _pasted(array: np.ndarray, fit: _Fit, shape: tuple[int, ...]) -> np.ndarray:
    array = orientations.apply_orientation(array, fit.order)
    if fit.shape == shape:
        return array
    low, high = np.clip(fit.start, 0, shape), np.clip(fit.start + fit.shape, 0, shape)
    pasted = np.zeros(shape, array.dtype, order="F")
    if (high > low).all():
        pasted[tuple(map(slice, low, high, strict=True))] = array[
            tuple(map(slice, low - fit.start, high - fit.start, strict=False))
        ]
    return pasted


def _another_grid(label: Label, grid: Volume, difference: str) -> InputError:
    return InputError(
        f"{label.source}: on another grid than {grid.source} ({difference}). Resample it onto that grid."
    )


def _size(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))
