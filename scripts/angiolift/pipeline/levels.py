"""What a scan's stored values mean: which are air and tissue, and what an export has done to the rest."""

import math
from dataclasses import dataclass

import numpy as np

from angiolift.errors import unknown

AIR = -2 * math.log(2)  # What no signal becomes. Typical tissue becomes 0.
METHODS = ("tissue", "texture")
_SAMPLES = 200_000
_BLOOD = 4.0  # Typical of an artery, in units of tissue.
_MOST_VESSEL_VOXELS, _MOST_VESSEL_SHARE = 60_000, 0.35  # In a crop.
_SPARSE = (0.05, 0.1)  # Signal that fills so little of its box is blood: the background was set to zero.
_CUT_INTO_TISSUE = (0.1, 0.25)  # The same shares, for a background that was zeroed below a cut.
_USUAL_CUT = 1.2  # In units of tissue.
_TEXTURE = 0.07  # The step between nearby voxels of tissue, in a usual scan and in units of tissue.
_TEXTURE_VOXELS = 3  # Nearer voxels share their noise, where the scanner has interpolated.
_PEAK, _PEAK_RANK = 5.0, 10_000  # In units of tissue, the level that one voxel in so many reaches.
_SURE_OF_GAMMA = (0.3, 0.55)  # The power's logarithm. Scans with no gamma differ by up to the first.
_POWERS = (0.3, 3.0)
_NOISE_ALONE = 0.36  # A background with more texture holds no tissue: it was subtracted.
_SUBTRACTED = 4.5  # The tissue that was there, in units of what remains.
_PADDING_GAP = 0.3  # In units of tissue.


@dataclass(frozen=True)
class Levels:
    """How to normalise a scan. With `r = (value - floor) / (tissue - floor)`, and at least `least`, that is

        power * ln(softness + (1 - softness) * r)

    Clipping is first undone: values within the share `spread` of `ceiling` are raised, and `ceiling` itself
    by `clipped_off`. Compression and interpolation spread clipped values below the top of the range.
    """

    floor: float
    tissue: float
    ceiling: float = math.inf
    clipped_off: float = 0.0
    spread: float = 0.1
    power: float = 2.0
    softness: float = 0.5
    least: float = 0.0


def lattice_step(volume: np.ndarray) -> int:
    """The stride, along each axis, of a sample that is enough for statistics."""
    return max(1, round((volume.size / _SAMPLES) ** (1 / 3)))


def measure_levels(voxels: np.ndarray, method: str = "tissue") -> Levels:
    """Estimate the levels from a lattice of voxels, ignoring those that are not finite.

    The method `tissue` removes a scan's scale and offset. `texture` also removes what exports do to an MR
    angiogram: a gamma, a window, padding, and a background that was zeroed or subtracted.
    """
    if method not in METHODS:
        raise unknown("normalisation", method, METHODS)
    for step in (lattice_step(voxels), 1):  # A lattice can miss all there is.
        sample = voxels[::step, ::step, ::step]
        values = sample.astype(np.promote_types(sample.dtype, np.float32)).ravel("K")
        values = values[np.isfinite(values)]
        values.sort()
        floor, signal = _above_floor(values if method == "tissue" else _without_padding(values))
        if len(signal):
            by_method = _by_tissue if method == "tissue" else _by_texture
            return by_method(voxels, step, floor, signal)
    return Levels(0.0, math.inf)


def _above_floor(values: np.ndarray) -> tuple[float, np.ndarray]:
    """The level of no signal, and the sorted signal above it. Padding at that level counts for nothing."""
    # Below the very lowest values lies only the ringing of interpolation.
    floor = values[(len(values) - 1) // 1000] if len(values) else 0
    return float(floor), values[values.searchsorted(floor, "right") :] - floor


def _without_padding(values: np.ndarray) -> np.ndarray:
    """Sorted values, less one negative value that lies far below the rest. MR has no negative signal."""
    lowest, rest = _above_floor(values)
    if lowest >= 0 or len(rest) < 100:
        return values
    gap, signal = _above_floor(rest)
    if not len(signal) or gap < _PADDING_GAP * _upper_median(signal):
        return values
    # With its background zeroed and then shifted, a scan has that gap too, but no air above it.
    return values[-len(rest) :] if lowest + gap < _PADDING_GAP * _upper_median(signal) else values


def _by_tissue(voxels: np.ndarray, step: int, floor: float, signal: np.ndarray) -> Levels:
    sample = voxels[::step, ::step, ::step]
    tissue = _tissue(signal, len(signal) * voxels.size / sample.size)
    if len(signal) < _SPARSE[1] * sample.size:
        if tissue == signal[-1]:  # No tissue is so flat: these are vessels, drawn on their tissue.
            return Levels(floor - tissue / (_BLOOD - 1), floor)
        tissue /= float(np.interp(_share_of_box(sample > floor), _SPARSE, (_BLOOD, 1)))
    top = float(signal[-1])
    above_tissue = np.interp(top / tissue, (1.3, 1.6), (0, 1))  # A lower ceiling cuts into tissue itself.
    clipped_off = _piled_up(signal) * above_tissue * max(_BLOOD * tissue - top, 0)
    return Levels(floor, floor + tissue, floor + top, float(clipped_off))


def _by_texture(voxels: np.ndarray, step: int, floor: float, signal: np.ndarray) -> Levels:
    sample = voxels[::step, ::step, ::step]
    tissue = _tissue(signal, len(signal) * voxels.size / sample.size)
    cut, top = float(signal[len(signal) // 500]), float(signal[-1])
    if cut == top:  # Vessels, drawn on a flat background.
        return Levels(floor - top / (_BLOOD - 1), floor, power=1, softness=0, least=1)
    remains = _share_of_box(sample > floor) if len(signal) < _CUT_INTO_TISSUE[1] * sample.size else 1
    lost = float(np.interp(remains, _CUT_INTO_TISSUE, (1, 0)))
    # What was zeroed is filled in just below the cut, and is the tissue if nothing else of that remains.
    tissue += lost * (max(cut / _USUAL_CUT, tissue / _BLOOD) - tissue)
    least = max(cut / _USUAL_CUT, lost * tissue)
    steps = _steps_in_tissue(voxels, step, floor, signal, tissue)
    texture = _TEXTURE if cut > 0.7 * tissue else _usual(steps[np.isfinite(steps)])
    # Lowering the floor puts back the air that a crop lacks, or the tissue that was subtracted.
    deeper = 1.0
    if cut < 0.3 * tissue and (texture > _NOISE_ALONE or np.isinf(steps).sum() > 0.15 * len(steps)):
        deeper, texture = _SUBTRACTED, _TEXTURE * _SUBTRACTED
    elif len(signal) - signal.searchsorted(signal.dtype.type(0.3 * tissue)) > 0.96 * sample.size:
        deeper = float(np.clip(texture / _TEXTURE, 1, _SUBTRACTED))
    depth, lowered, clipped = deeper * tissue, (deeper - 1) * tissue, _piled_up(signal)
    peak = (float(signal[-1 - len(signal) // _PEAK_RANK]) + lowered) / depth
    power = _power(max(texture, 1e-6) / deeper, peak, clipped)
    least = max((least + lowered) / depth, math.exp(AIR / power))
    # Halfway to blood: a clipped voxel may be blood, but under a low ceiling also fat or noise.
    height = (top + lowered) / depth
    lack = max(min(math.sqrt(height * _BLOOD ** (1 / power)), height**2) - height, 0)
    spread = float(np.clip(0.17 * (1 - tissue / top), 0.01, 0.1))
    return Levels(
        floor - lowered, floor + tissue, floor + top, clipped * depth * lack, spread, power, 0, least
    )


def _power(texture: float, peak: float, clipped: float) -> float:
    """Between the power that gives tissue its usual texture, and that which gives blood its usual peak.

    Each undoes any gamma. The peak says more, unless it was clipped or the scan holds no large artery.
    """
    by_texture = _TEXTURE / texture
    by_peak = min(math.log(_PEAK) / math.log(max(peak, 1.01)), 1.4 * by_texture)
    power = by_texture ** (1 / 3) * by_peak ** (2 / 3 * (1 - clipped))
    return float(np.clip(power ** np.interp(abs(math.log(power)), _SURE_OF_GAMMA, (0, 1)), *_POWERS))


def _steps_in_tissue(
    voxels: np.ndarray, step: int, floor: float, signal: np.ndarray, tissue: float
) -> np.ndarray:
    """The logarithms of the ratios between voxels of tissue and voxels nearby: infinite down to the floor."""
    # Tissue is chosen by rank, which no gamma changes.
    middle = int(signal.searchsorted(signal.dtype.type(tissue)))
    reach = int(0.6 * min(middle, len(signal) - middle))
    low, high = signal[middle - reach], signal[min(middle + reach, len(signal) - 1)]
    steps = []
    for axis in range(3):
        along = np.moveaxis(voxels, axis, 0)[:, ::step, ::step]
        there = along[_TEXTURE_VOXELS::step]
        here = along[::step][: len(there)].astype(signal.dtype) - floor
        is_tissue = (here >= low) & (here <= high)
        ratios = (there[is_tissue].astype(signal.dtype) - floor) / here[is_tissue]
        with np.errstate(divide="ignore"):
            steps.append(abs(np.log(ratios[np.isfinite(ratios)].clip(0))))
    return np.concatenate(steps)


def _usual(steps: np.ndarray) -> float:
    """A mean around the median, since 8-bit steps come in few sizes."""
    middle = np.sort(steps)[len(steps) // 4 : len(steps) * 3 // 5]
    return float(middle.mean()) if len(middle) > 10 else _TEXTURE


def _tissue(signal: np.ndarray, voxel_count: float) -> float:
    """The level of tissue, among sorted values that stand for `voxel_count` voxels."""
    bright = _upper_median(signal)
    # In a tight crop that may be the vessel, so look below all the voxels that a vessel could fill.
    vessel_share = min(_MOST_VESSEL_VOXELS / voxel_count, _MOST_VESSEL_SHARE)
    below = signal[int((1 - vessel_share) * len(signal))]
    if below >= bright:
        return bright
    without_vessel = _upper_median(signal[: signal.searchsorted(2 * below)])
    return max(without_vessel, bright / _BLOOD)  # What lies below may be bone or air.


def _upper_median(signal: np.ndarray) -> float:
    """The median of the sorted values that reach their mean, which leaves out air."""
    first = min(int(signal.searchsorted(signal.dtype.type(signal.mean(dtype=np.float64)))), len(signal) - 1)
    return float(signal[(first + len(signal) - 1) // 2] / 2 + signal[(first + len(signal)) // 2] / 2)


def _share_of_box(region: np.ndarray) -> float:
    """How much of its bounding box a region fills."""
    spans = (np.flatnonzero(region.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    return np.count_nonzero(region) / math.prod(int(span[-1] - span[0]) + 1 for span in spans)


def _piled_up(signal: np.ndarray) -> float:
    """From 0 to 1: how surely the values were clipped at the top of their range."""
    top = float(signal[-1])
    starts = signal.searchsorted(np.array([0.96 * top, 0.98 * top], signal.dtype))
    below, at_top = starts[1] - starts[0], len(signal) - starts[1]
    return float(np.interp((at_top - below) / math.sqrt(at_top + below), (3, 6), (0, 1)))
