"""Tell a label's classes from a blurred label or probabilities, and both from a scan."""

import numpy as np

from angiolift.artery_values import ARTERIES
from angiolift.errors import InputError

_SCALING_ERROR = 1e-3  # Of the highest value: how far a slope and an intercept leave whole numbers off.
_MOST_PLAIN_CLASSES = 16  # Values up to this are classes, however they lie.
_LEAST_ALIKE = 0.5  # The share of neighbours within a label that are of one class.
_LEAST_ALIKE_OF_MANY = 0.75  # A scan that was enlarged by nearest neighbour has a half, or two thirds.
_OVERSHOOT = 0.4  # Of cubic and sinc interpolation, beyond 0 and the full scale.
_FAINT = 0.02  # Shares nearer than this to 0 or 1 count as sure.
_MOST_FAINT_PER_VESSEL_VOXEL = 30
_WIDEST_EDGE_VOXELS = 4  # From its middle to either side.
_MOST_DEEP_SHARE = 0.1  # Of graded voxels, further than that from any sure one.


def whole_values(array: np.ndarray, source: object) -> tuple[np.ndarray, list[str]]:
    """The label as whole numbers, with a note if it had to be cut at one half."""
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        array = np.nan_to_num(array, nan=0, posinf=0, neginf=0)  # SPM and others write NaN for background.
    low, high = array.min().item(), array.max().item()
    whole = _rounded(array, low, high)
    if whole is not None and (high - low <= _MOST_PLAIN_CLASSES or _lies_in_patches(whole)):
        return whole, []
    if low == 0 and np.count_nonzero(array) == np.count_nonzero(array == high):
        return (array != 0).view(np.uint8), []
    scale = _full_scale(low, high)
    if scale is None or not _is_graded_at_edges_only(array, scale):
        raise InputError(
            f"{source}: not a mask: its values vary from {low:.4g} to {high:.4g}, as those of a scan or of "
            "blended classes do. Check that scan and label are not swapped, and resample labels by nearest "
            "neighbour."
        )
    note = f"its values are graded from 0 to {scale}, so those from {scale / 2:g} up were taken as vessel"
    return (array >= scale / 2).view(np.uint8), [note]


def _rounded(array: np.ndarray, low: float, high: float) -> np.ndarray | None:
    """In the smallest type that holds them; None unless all values are whole."""
    if max(-low, high) >= 2**31:
        return None
    if array.dtype.kind == "f":
        stored, array = array, np.rint(array)
        if np.abs(stored - array).max() > min(_SCALING_ERROR * max(high, 1), 0.1):
            return None
    return array.astype(np.min_scalar_type(round(high)) if round(low) >= 0 else np.int32, copy=False)


def _full_scale(low: float, high: float) -> int | None:
    """What "surely vessel" is, if the values can be shares of 1 or of 255."""
    scale = 255 if high > 255 / 2 else 1
    return scale if low / scale >= -_OVERSHOOT and high / scale <= 1 + _OVERSHOOT else None


def _lies_in_patches(classes: np.ndarray) -> bool:
    """Along every axis, most neighbours within the label are of one class.

    Pairs of the highest value do not count, as they are also the core of a blurred label. Artery values
    pass however they lie.
    """
    highest = classes.max()
    lesser = (classes != 0) & (classes != highest)
    values = {*np.unique(classes[lesser]).tolist(), int(highest)}
    if values <= set(ARTERIES):
        return True
    least_alike = _LEAST_ALIKE if len(values) <= _MOST_PLAIN_CLASSES else _LEAST_ALIKE_OF_MANY
    for axis in range(3):
        along, is_lesser = classes.swapaxes(0, axis), lesser.swapaxes(0, axis)
        counted = is_lesser[1:] | is_lesser[:-1]
        counted &= np.logical_and(along[1:], along[:-1])
        if np.count_nonzero(counted & (along[1:] == along[:-1])) < least_alike * np.count_nonzero(counted):
            return False
    return True


def _is_graded_at_edges_only(array: np.ndarray, scale: float) -> bool:
    """Shares between 0 and 1 are a thin skin on vessels. In a scan they are the bulk of the tissue."""
    graded = (array > _FAINT * scale) & (array < (1 - _FAINT) * scale)
    count = np.count_nonzero(graded)
    if 2 * count > array.size or count > _MOST_FAINT_PER_VESSEL_VOXEL * np.count_nonzero(array >= scale / 2):
        return False
    sample = graded[(slice(None, None, _WIDEST_EDGE_VOXELS),) * 3]
    deep = sample.copy()
    for axis in range(3):
        deep &= np.roll(sample, 1, axis) & np.roll(sample, -1, axis)
    return bool(np.count_nonzero(deep) <= _MOST_DEEP_SHARE * np.count_nonzero(sample))
