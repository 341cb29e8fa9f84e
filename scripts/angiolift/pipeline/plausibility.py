"""Whether a scan is an MR angiogram, and what a user should be told before trusting its mask.

In a raw angiogram the brightest voxels stand far above tissue, and lie in tubes. Where an export has
flattened them, a whole tree of the mask is still among the brightest voxels.
"""

import itertools
from typing import NamedTuple

import numpy as np

from angiolift.pipeline.levels import Levels, lattice_step, measure_levels

_BRIGHTEST_SHARE, _FEWEST_PEAKS, _MOST_PEAKS = 0.0005, 20, 200
_NEARLY_EMPTY = 1e-4  # Of the volume. The arteries of a whole head fill over ten times as much.
_COARSEST_MM = 1.75
# These three are in units of tissue. A T1 scan's arteries reach about 2.3.
_RAW_BLOOD, _LOWEST_CEILING, _LEAST_CONTRAST = 2.9, 1.7, 1.15
_MOST_WAYS = {10: 4, 14: 2}  # At so many millimetres a tube is still bright in so many of 26 directions.
_FEWEST_IN_TUBES = 0.55
_BRIGHT_SHARE, _LEAST_BRIGHT_TREE = 0.02, 0.0025  # Both of the body. A T1 scan's tree is under half of that.
_FEWEST_THIN = ((1.4, 2.0), (0.08, 0.28))  # By the peaks' height: under a low ceiling, fat outnumbers blood.
_WIDEST_VESSEL_MM, _SHEET_WAYS, _MOST_SHEETS = 12, 6, 0.04
_LEAST_MARKED = 0.05  # Low, as a model may be trained to mark only some of the vessels.
_MOST_LABELS = 128
_CT_AIR, _CT_TISSUE = -900, (-150, 150)  # Hounsfield units.

_STEPS = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])
_DIRECTIONS = _STEPS / np.linalg.norm(_STEPS, axis=1, keepdims=True)


class Verdict(NamedTuple):
    """Why a scan is no MR angiogram, if it is none, and doubts about its mask."""

    refusal: str | None
    warnings: list[str]


def judge(
    voxels: np.ndarray,
    mask: np.ndarray,
    spacing: np.ndarray,
    is_mr: bool = True,
    levels: Levels | None = None,
) -> Verdict:
    """Judge a scan's stored values and its boolean mask, both with RAS axes. `levels` are by `texture`."""
    warnings, marked = [], np.count_nonzero(mask)
    if is_empty := marked < _NEARLY_EMPTY * mask.size:
        warnings.append(
            f"no vessel was found: the mask is {f'nearly empty ({marked} voxels)' if marked else 'empty'}"
        )
    if not is_mr:
        return Verdict(None, warnings)
    look = _Look(voxels, mask, spacing, levels or measure_levels(voxels, "texture"))
    if refusal := look.why_no_angiogram():
        return Verdict(refusal, warnings)
    if min(spacing) > _COARSEST_MM:
        warnings.append(f"its voxels are over {_COARSEST_MM} mm along every axis, so most arteries are lost")
    if look.levels.clipped_off and look.height < _LOWEST_CEILING:
        warnings.append(
            f"the scan is clipped at only {look.height:.1f} times its tissue, "
            "so the mask may hold fat and noise; look at it before you use it"
        )
    if _sheet_share(mask, spacing) > _MOST_SHEETS:
        warnings.append("the mask holds sheets or lumps, such as bright fat; look at it before you use it")
    if not is_empty and mask[tuple(look.peaks.T)].mean() < _LEAST_MARKED:
        warnings.append("the scan's brightest parts are not in the mask; look at it before you use it")
    return Verdict(None, warnings)


class _Look:
    """What a lattice of the scan, and the surroundings of its brightest voxels, show."""

    def __init__(self, voxels: np.ndarray, mask: np.ndarray, spacing: np.ndarray, levels: Levels) -> None:
        self._voxels, self._spacing, self.levels = voxels, spacing, levels
        self._step = step = lattice_step(voxels)
        self._lattice = self._in_tissues(voxels[::step, ::step, ::step])
        self._marked = mask[::step, ::step, ::step]
        self.peaks = _brightest(self._lattice) * step
        self._heights = self._beside_peaks(np.zeros((1, 3)))
        self.height = float(np.median(self._heights))

    def why_no_angiogram(self) -> str | None:
        if (
            self.levels.floor < _CT_AIR
            and _CT_TISSUE[0] < self.levels.tissue < _CT_TISSUE[1]
            and self._has_air()
        ):
            return "its values are Hounsfield units, as in CT"
        if count := self._label_count():
            return f"it is made of {count} flat {'value' if count == 1 else 'values'}, like a mask"
        if self.height < _LEAST_CONTRAST:
            return "nothing in it is much brighter than tissue"
        is_joined = self._bright_ways(_STEPS) >= 2
        ways = {reach: self._bright_ways(_DIRECTIONS * reach / self._spacing) for reach in _MOST_WAYS}
        is_thin = np.all([ways[reach] <= most for reach, most in _MOST_WAYS.items()], axis=0)
        if self.height >= _RAW_BLOOD and np.mean(is_joined & is_thin) >= _FEWEST_IN_TUBES:
            return None
        fewest_thin = np.interp(self.height, *_FEWEST_THIN)
        if is_thin.mean() >= fewest_thin and self._bright_tree() >= _LEAST_BRIGHT_TREE:
            return None
        if is_joined.mean() < _FEWEST_IN_TUBES:
            return "its brightest voxels stand alone, like noise"
        if is_thin.mean() < _FEWEST_IN_TUBES:
            return "its brightest parts are sheets or lumps, like fat or fluid, and not tubes"
        return "it shows too few bright vessels, like a T1 or another anatomical scan"

    def _in_tissues(self, values: np.ndarray) -> np.ndarray:
        """What is not finite counts as no signal."""
        signal = np.nan_to_num(values.astype(float) - self.levels.floor, nan=0, posinf=0, neginf=0)
        return signal / (self.levels.tissue - self.levels.floor)

    def _beside_peaks(self, offsets: np.ndarray) -> np.ndarray:
        values, inside = _around(self._voxels, self.peaks, offsets)
        return self._in_tissues(values) * inside

    def _bright_ways(self, offsets: np.ndarray) -> np.ndarray:
        """For each peak, at how many of the offsets it is still half as far above tissue."""
        return (self._beside_peaks(offsets) > (1 + self._heights) / 2).sum(axis=1)

    def _bright_tree(self) -> float:
        """The share of the body that is both in the mask and among the brightest of the body."""
        # Where the background was zeroed or subtracted, a head's usual share of its box stands in.
        body = np.count_nonzero(self._lattice > 0.5) if self.levels.least < 0.5 else self._lattice.size // 2
        count = max(round(_BRIGHT_SHARE * body), 1)
        bright = np.partition(self._lattice.ravel(), -count)[-count]
        return np.count_nonzero(self._lattice[self._marked] >= bright) / max(body, 1)

    def _has_air(self) -> bool:
        """A signed subtraction can reach as low as CT's air, but only in a few voxels."""
        return bool(np.mean(self._lattice < 0.1) > 0.05)

    def _label_count(self) -> int:
        """How many values it has, if they are few and lie in flat regions; else 0."""
        values = np.unique(self._lattice)
        if len(values) > _MOST_LABELS:
            return 0
        places = _spread(np.argwhere(self._lattice > values[0])) * self._step
        beside, _ = _around(self._voxels, places, _STEPS)
        is_same = beside == self._voxels[tuple(places.T)][:, None]
        others = np.count_nonzero(~is_same & (self._in_tissues(beside) > values[0]))
        return len(values) if others <= 0.5 * np.count_nonzero(is_same) else 0


def _sheet_share(mask: np.ndarray, spacing: np.ndarray) -> float:
    """The share of the mask from which it goes on in more directions than a vessel or a fork can."""
    step = lattice_step(mask)
    starts = _spread(np.argwhere(mask[::step, ::step, ::step])) * step
    marked, inside = _around(mask, starts, _DIRECTIONS * _WIDEST_VESSEL_MM / spacing)
    return np.count_nonzero((marked & inside).sum(axis=1) >= _SHEET_WAYS) / max(len(starts), _FEWEST_PEAKS)


def _around(volume: np.ndarray, starts: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values at each offset from each start, and whether each place lies inside the volume."""
    places = starts[:, None] + np.rint(offsets).astype(int)
    nearest = np.clip(places, 0, np.array(volume.shape) - 1)
    return volume[tuple(np.moveaxis(nearest, -1, 0))], (places == nearest).all(axis=-1)


def _brightest(volume: np.ndarray) -> np.ndarray:
    """`(N, 3)` indices of the brightest voxels, spread evenly over those that tie."""
    count = min(max(round(_BRIGHTEST_SHARE * volume.size), _FEWEST_PEAKS), volume.size)
    return _spread(np.argwhere(volume >= np.partition(volume.ravel(), -count)[-count]))


def _spread(places: np.ndarray) -> np.ndarray:
    return places[:: 1 + len(places) // _MOST_PEAKS]
