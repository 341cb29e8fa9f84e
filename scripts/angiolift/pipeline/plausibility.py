"""What a user should be told before trusting a mask.

In an angiogram the brightest voxels stand well above tissue, lie in thin structures, and end up in the mask.
"""

import itertools
from typing import NamedTuple

import numpy as np

from angiolift.pipeline.levels import lattice_step, measure_levels

_BRIGHTEST_SHARE, _FEWEST_PEAKS, _MOST_PEAKS = 0.0005, 20, 200
_NEARLY_EMPTY = 1e-4  # Of the volume. The arteries of a whole head fill over ten times as much.
_COARSEST_MM = 1.75
_LEAST_CONTRAST = 1.4  # In units of tissue.
# The share of directions still bright at so many millimetres. Only a sheet or a lump exceeds both.
_SHEET_SHARES = {10: 0.15, 15: 0.085}
_WIDEST_VESSEL_MM, _MOST_SHEETS = 12, 0.04
_LEAST_MARKED = 0.05  # Low, as a model may be trained to mark only some of the vessels.

_STEPS = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])
_FACES = _STEPS[abs(_STEPS).sum(axis=1) == 1]
_DIRECTIONS = _STEPS / np.linalg.norm(_STEPS, axis=1, keepdims=True)


class Verdict(NamedTuple):
    """Why a scan is no MR angiogram, if it is none, and doubts about its mask."""

    refusal: str | None
    warnings: list[str]


def judge(voxels: np.ndarray, mask: np.ndarray, spacing: np.ndarray, is_mr: bool = True) -> Verdict:
    """Judge a scan's stored values and its boolean mask, both with RAS axes."""
    return Verdict(None, warnings_for(voxels, mask, spacing, is_mr))


def warnings_for(voxels: np.ndarray, mask: np.ndarray, spacing: np.ndarray, is_mr: bool = True) -> list[str]:
    """Doubts about a scan's stored values and its boolean mask, both with RAS axes."""
    notes, marked = [], np.count_nonzero(mask)
    found_vessels = marked >= _NEARLY_EMPTY * mask.size
    if not found_vessels:
        state = f"nearly empty ({marked} voxels)" if marked else "empty"
        notes.append(f"no vessel was found: the mask is {state}")
    if is_mr and (reason := _unlike_an_angiogram(voxels, mask if found_vessels else None, spacing)):
        notes.append(f"the scan does not look like an MR angiogram: {reason}; do not trust the mask")
    elif is_mr and found_vessels and _sheet_share(mask, spacing) > _MOST_SHEETS:
        notes.append("the mask holds sheets or lumps, such as bright fat; look at it before you use it")
    return notes


def _sheet_share(mask: np.ndarray, spacing: np.ndarray) -> float:
    """The share of the mask from which it goes on in more directions than a vessel or a fork can."""
    step = lattice_step(mask)
    starts = np.argwhere(mask[::step, ::step, ::step]) * step
    starts = starts[:: 1 + len(starts) // _MOST_PEAKS]
    marked, inside = _around(mask, starts, _DIRECTIONS * _WIDEST_VESSEL_MM / spacing)
    return np.count_nonzero((marked & inside).sum(axis=1) >= 6) / max(len(starts), _FEWEST_PEAKS)


def _around(volume: np.ndarray, starts: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values at each offset from each start, and whether each place lies inside the volume."""
    places = starts[:, None] + np.rint(offsets).astype(int)
    nearest = np.clip(places, 0, np.array(volume.shape) - 1)
    return volume[tuple(np.moveaxis(nearest, -1, 0))], (places == nearest).all(axis=-1)


def _unlike_an_angiogram(voxels: np.ndarray, mask: np.ndarray | None, spacing: np.ndarray) -> str | None:
    if min(spacing) > _COARSEST_MM:
        return f"its voxels are over {_COARSEST_MM} mm along every axis, wider than most arteries"
    step = lattice_step(voxels)
    lattice = np.ascontiguousarray(voxels[::step, ::step, ::step])
    levels = measure_levels(lattice)
    peaks = _brightest(lattice) * step

    def signal_at(offsets: np.ndarray) -> np.ndarray:
        """Beside each peak, in units of tissue; nothing outside the scan."""
        values, inside = _around(voxels, peaks, offsets)
        signal = np.where(inside & np.isfinite(values), values.astype(float) - levels.floor, 0)
        return signal / (levels.tissue - levels.floor)

    height = signal_at(np.zeros((1, 3)))
    if np.median(height) < _LEAST_CONTRAST:
        return "nothing in it is much brighter than tissue"
    if np.median(signal_at(_FACES).mean(axis=1)) < 1 + 0.05 * (np.median(height) - 1):
        return "its brightest voxels stand alone, like noise"
    if all(
        np.mean(signal_at(_DIRECTIONS * reach / spacing) > (1 + height) / 2) > share
        for reach, share in _SHEET_SHARES.items()
    ):
        return "its brightest parts are sheets or lumps, not tubes"
    if mask is not None and mask[tuple(peaks.T)].mean() < _LEAST_MARKED:
        return "its brightest parts were not taken for vessels"
    return None


def _brightest(volume: np.ndarray) -> np.ndarray:
    """`(N, 3)` indices of the brightest finite voxels, spread evenly over those that tie."""
    values = np.nan_to_num(volume.astype(float).ravel(), nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
    count = min(max(round(_BRIGHTEST_SHARE * values.size), _FEWEST_PEAKS), values.size)
    found = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return np.column_stack(np.unravel_index(found[:: 1 + len(found) // _MOST_PEAKS], volume.shape))
