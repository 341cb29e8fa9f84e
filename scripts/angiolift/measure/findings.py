"""Places that a reader should look at: narrowings, bulges and gaps. Pointers, never a diagnosis."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from angiolift.measure.calibre import Vessel
from angiolift.measure.curves import unit
from angiolift.measure.lumen import Lumen

JUDGED_FROM_VOXELS = 3  # in a thinner vessel, one wrong voxel changes the diameter by a third
NARROWING_FROM_PERCENT = 45  # so that a true 50% is not lost to the error of measuring it
BULGE_FROM_PERCENT = 40
GAP_FROM_MM = 2.0  # thinner arteries fade out of every angiogram


@dataclass
class Finding:
    kind: str  # "narrowing", "bulge" or "gap"
    position_ras_mm: np.ndarray
    percent: float  # the size of the change in diameter; `kind` gives its direction
    diameter_mm: float
    vessel_diameter_mm: float  # of the neighbouring vessel, which `percent` compares with
    vessel: Vessel
    along_mm: float

    @property
    def weight(self) -> float:
        """A larger change in a wider vessel ranks higher. An open end is the least certain."""
        return self.vessel_diameter_mm * (40 if self.kind == "gap" else min(self.percent, 100))


def thinnest_judged(lumen: Lumen) -> float:
    """The diameter in millimetres below which no finding is raised."""
    return JUDGED_FROM_VOXELS * lumen.voxel_width


def find_findings(lumen: Lumen, vessels: list[Vessel]) -> list[Finding]:
    """Ranked, with the weightiest first."""
    thinnest = thinnest_judged(lumen)
    wide = [vessel for vessel in vessels if 2 * vessel.radius.max() >= thinnest]
    if not wide:
        return []
    surroundings = _Surroundings(vessels)
    found = [finding for vessel in wide for finding in _narrowings(vessel)]
    found += [finding for vessel in wide for finding in _bulges(vessel, surroundings)]
    found += _gaps(wide, max(GAP_FROM_MM, thinnest), lumen.step)
    found = [f for f in found if f.vessel_diameter_mm >= thinnest and not _is_at_edge(lumen, f)]
    return _one_for_each_place(sorted(found, key=lambda finding: -finding.weight))


def _narrowings(vessel: Vessel) -> Iterator[Finding]:
    radius, along = vessel.radius, vessel.along
    left = 1 - NARROWING_FROM_PERCENT / 100
    for index in _peaks(-radius):
        if radius[index] > left * radius.max():
            continue
        sides = [_calibre_beside(vessel, index, direction) for direction in (-1, 1)]
        # The narrower side is the reference, so a vessel that tapers or steps down is not a finding.
        reference = min(sides)
        if radius[index] <= left * reference:
            percent = 100 * (1 - radius[index] / reference)
            place = vessel.course.points[index]
            yield Finding("narrowing", place, percent, 2 * radius[index], 2 * reference, vessel, along[index])


def _calibre_beside(vessel: Vessel, index: int, direction: int) -> float:
    """The widest radius that the vessel keeps up for a diameter and a half, on one side of a point."""
    distance = direction * (vessel.along - vessel.along[index])
    radius = vessel.radius[(distance >= 0) & (distance <= 12 + 8 * vessel.radius[index])]
    step = vessel.along[-1] / (len(vessel.along) - 1)
    window = min(len(radius), int(3 * radius.max() / step) + 1)
    return float(np.median(np.lib.stride_tricks.sliding_window_view(radius, window), axis=1).max())


def _bulges(vessel: Vessel, surroundings: "_Surroundings") -> Iterator[Finding]:
    # Where vessels merge, the area says nothing, but the largest ball that fits still does.
    width = np.maximum(vessel.core_depth, vessel.radius)
    factor = 1 + BULGE_FROM_PERCENT / 100
    for index in _peaks(width):
        own = _calibre_around(vessel, index, width[index])
        if width[index] < factor * own:
            continue
        near = np.flatnonzero(abs(vessel.along - vessel.along[index]) <= width[index])
        place = vessel.core[near[vessel.core_depth[near].argmax()]]
        others = [
            _calibre_around(*passing, width[index]) for passing in surroundings.near(place, width[index])
        ]
        reference = max([own, *others])
        if width[index] >= factor * reference > 0:
            percent = 100 * (width[index] / reference - 1)
            yield Finding(
                "bulge", place, percent, 2 * width[index], 2 * reference, vessel, vessel.along[index]
            )


def _calibre_around(vessel: Vessel, index: int, width: float) -> float:
    """The usual radius on the wider side of a bulge, or 0 where the vessel does not reach past it."""
    start = vessel.along[index]
    bounds = np.searchsorted(vessel.along, start + width * np.array([-5, -1.5, 1.5, 5]))
    sides = [vessel.radius[first:last] for first, last in bounds.reshape(2, 2)]
    return max((float(np.median(side)) for side in sides if len(side)), default=0.0)


def _gaps(vessels: list[Vessel], thinnest: float, step: float) -> list[Finding]:
    """Dead ends that are still wide just before their tip. Two that face each other are one gap."""
    ends = []
    for vessel in vessels:
        for end in (0, -1):
            if vessel.course.free[end]:
                tip = vessel.tips[end]
                back = abs(vessel.along - vessel.along[end]) + np.linalg.norm(tip - vessel.course.points[end])
                diameter = 2 * vessel.radius
                blunt, sloping = (diameter[back <= n * diameter + step].max(initial=0) for n in (1.1, 3))
                if sloping >= thinnest:
                    heading = unit(tip - vessel.course.points[np.abs(back - 2 * sloping).argmin()])
                    gap = Finding("gap", tip, 100.0, 0.0, sloping, vessel, vessel.along[end])
                    ends.append((gap, heading, blunt))
    gaps, paired = [], set()
    tips = np.array([gap.position_ras_mm for gap, _, _ in ends]).reshape(-1, 3)
    for one, other in sorted(KDTree(tips).query_pairs(15)):
        across = unit(tips[other] - tips[one])
        if not paired & {one, other} and min(across @ ends[one][1], -across @ ends[other][1]) > 0.6:
            paired |= {one, other}
            ends[one][0].position_ras_mm = (tips[one] + tips[other]) / 2
            gaps.append(ends[one][0])
    return gaps + [gap for i, (gap, _, blunt) in enumerate(ends) if i not in paired and blunt >= thinnest]


def _peaks(values: np.ndarray) -> np.ndarray:
    padded = np.concatenate([[-np.inf], values, [-np.inf]])
    return np.flatnonzero((values > padded[:-2]) & (values >= padded[2:]))


def _is_at_edge(lumen: Lumen, finding: Finding) -> bool:
    margin = finding.vessel_diameter_mm / 2 + 1.5 * lumen.step
    return bool(lumen.distance_to_edge(finding.position_ras_mm) < margin)


def _one_for_each_place(ranked: list[Finding]) -> list[Finding]:
    places = KDTree(np.array([finding.position_ras_mm for finding in ranked]).reshape(-1, 3))
    kept, covered = [], set()
    for index, finding in enumerate(ranked):
        if index not in covered:
            kept.append(finding)
            reach = 1.5 * max(finding.diameter_mm, finding.vessel_diameter_mm)
            covered.update(places.query_ball_point(finding.position_ras_mm, reach))
    return kept


class _Surroundings:
    """Looks up the vessels that pass through a place."""

    def __init__(self, vessels: list[Vessel]) -> None:
        self._rows = [(vessel, index) for vessel in vessels for index in range(len(vessel.along))]
        self._tree = KDTree(np.vstack([vessel.course.points for vessel in vessels]))

    def near(self, place: np.ndarray, width: float) -> list[tuple[Vessel, int]]:
        """Each such vessel, with the index of its nearest point."""
        rows = self._tree.query_ball_point(place, 1.5 * width)
        rows.sort(key=lambda row: -float(np.linalg.norm(self._tree.data[row] - place)))
        return list({id(self._rows[row][0]): self._rows[row] for row in rows}.values())
