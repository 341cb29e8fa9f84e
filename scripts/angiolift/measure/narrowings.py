"""Narrowings: found in the mask, and measured in the scan where there is one."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse.csgraph import connected_components

from angiolift.measure.calibre import Vessel
from angiolift.measure.curves import norms, peaks, unit
from angiolift.measure.finding import Finding
from angiolift.measure.signal import Signal
from angiolift.measure.surroundings import Surroundings

FROM_PERCENT = 45  # so that a true 50% is not lost to the error of measuring it
LEAST_VESSEL_MM = 1.9  # thinner arteries come and go in every angiogram
_SUSPECT_FROM_PERCENT = 30  # a mask draws a thin lumen too wide, so these are measured more closely


def find_narrowings(
    around: Surroundings, vessel: Vessel, in_bulge: np.ndarray, signal: Signal | None
) -> Iterator[Finding]:
    """`in_bulge` marks the lumen's voxels that are in a bulge, which is no vessel to measure against."""
    radius, points = vessel.radius, vessel.course.points
    tube_radius = vessel.tube_radius.copy()
    tube_radius[vessel.voxel_point[in_bulge[vessel.voxels]]] = 0
    remaining = 1 - _SUSPECT_FROM_PERCENT / 100
    for index in peaks(-radius):
        widest = min(tube_radius[_side(vessel, index, direction)].max() for direction in (-1, 1))
        if radius[index] > remaining * widest or 2 * widest < LEAST_VESSEL_MM:
            continue
        sides = [_normal_side(vessel, tube_radius, index, direction) for direction in (-1, 1)]
        # It must be narrow against both sides, so a vessel that tapers or steps down is not a finding.
        (normal, place), (wider, other_place) = sorted(sides)
        least = radius[index]
        if least > remaining * normal or 2 * normal < LEAST_VESSEL_MM:
            continue
        if _is_bypassed(around, points[index], points[[place, other_place]], least, normal):
            continue
        length = float(np.ptp(vessel.along[_narrow_stretch(radius, index, (least + normal) / 2)]))
        if length < normal:  # a notch in the count of voxels, as at a junction
            continue
        if signal and (share := _share_in_scan(signal, vessel, index, place, around.lumen.voxel_width)):
            least = share * radius[place]
        # WASID measures against the wider, proximal side. One far wider is another artery.
        reference = wider if wider < 1.2 * normal else normal
        if least <= (1 - FROM_PERCENT / 100) * reference:
            along = vessel.along[index]
            yield Finding(
                "narrowing", points[index], 2 * least, 2 * reference, vessel, along, length_mm=length
            )


def _side(vessel: Vessel, index: int, direction: int) -> slice:
    return vessel.stretch(index, 0, direction * (12 + 8 * vessel.radius[index]))


def _normal_side(vessel: Vessel, tube_radius: np.ndarray, index: int, direction: int) -> tuple[float, int]:
    """The widest radius that the vessel keeps for a diameter and a half on one side, and a point there."""
    side = _side(vessel, index, direction)
    radius = tube_radius[side]
    step = vessel.along[-1] / (len(vessel.along) - 1)
    # Where the vessel soon ends, as at the scan's edge, half of what there is must do.
    window = min(len(radius) // 2, int(3 * radius.max() / step)) + 1
    kept_up = np.median(sliding_window_view(radius, window), axis=1)
    start = int(kept_up.argmax())
    place = side.start + start + int(abs(radius[start : start + window] - kept_up[start]).argmin())
    return float(kept_up[start]), place


def _is_bypassed(
    around: Surroundings, place: np.ndarray, sides: np.ndarray, least: float, normal: float
) -> bool:
    """Whether a wide way joins the two sides, as where the centreline cuts across a closed bend."""
    lumen = around.lumen
    rows = around.rows_within(place, max(10 * normal, norms(sides - place).max() + normal))
    rows = rows[lumen.depth[rows] >= max(0.7 * normal, least + 0.7 * lumen.voxel_width)]
    if not len(rows):
        return False
    part = connected_components(lumen.graph[rows][:, rows], directed=False)[1]
    distance = norms(lumen.points[rows] - sides[:, None])
    one, other = part[distance.argmin(axis=1)]
    return bool(one == other and distance.min(axis=1).max() < normal)


def _narrow_stretch(radius: np.ndarray, index: int, level: float) -> slice:
    """From the last point above `level` before `index`, to the last below it after."""
    wide = np.flatnonzero(np.pad(radius > level, 1, constant_values=True)) - 1
    after = np.searchsorted(wide, index)
    return slice(max(wide[after - 1], 0), wide[after])


def _share_in_scan(signal: Signal, vessel: Vessel, index: int, place: int, voxel: float) -> float | None:
    """The diameter at `index` over that at `place`, or None where the scan shows no bright vessel.

    Blurring spreads a lumen's signal but keeps its sum, which so gives the area of one thinner than a voxel.
    """
    (flux, peak), (normal_flux, normal_peak) = (
        signal.across(vessel.course.points[at], _tangent(vessel, at), vessel.radius[at], voxel)
        for at in (index, place)
    )
    if min(flux, peak, normal_flux, normal_peak) <= 0:
        return None
    # Its dimness is mostly blur, and in part a true loss of signal in the jet.
    return float(np.sqrt(flux / normal_flux * (normal_peak / peak) ** 0.25))


def _tangent(vessel: Vessel, index: int) -> np.ndarray:
    near = vessel.course.points[max(index - 2, 0) : index + 3]
    return unit(near[-1] - near[0])
