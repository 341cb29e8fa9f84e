"""Places that a reader should look at: narrowings, bulges and gaps. Pointers, never a diagnosis."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from angiolift.measure.calibre import Vessel
from angiolift.measure.curves import unit
from angiolift.measure.finding import Finding, Findings
from angiolift.measure.lumen import Lumen
from angiolift.measure.signal import Signal

JUDGED_FROM_VOXELS = 3  # in a thinner vessel, one wrong voxel changes the diameter by over a third
NARROWING_FROM_PERCENT = 45  # so that a true 50% is not lost to the error of measuring it
BULGE_FROM_PERCENT = 30  # a sac as wide as its vessel adds about 35
BULGE_FROM_VOXELS = 5.5  # a smaller one cannot be told from the fork of a few twigs
GAP_FROM_MM = 2.0  # thinner arteries fade out of every angiogram
LONGEST_GAP_MM = 15


def thinnest_judged(lumen: Lumen) -> float:
    """The diameter in millimetres below which a vessel gets no finding."""
    return JUDGED_FROM_VOXELS * lumen.voxel_width


def find_findings(
    lumen: Lumen, vessels: list[Vessel], arteries: np.ndarray | None = None, signal: Signal | None = None
) -> Findings:
    """Ranked, with the weightiest first.

    Args:
        arteries: The artery value of each of the lumen's voxels, or None for a mask that is no head.
        signal: The scan, where it is at hand.
    """
    thinnest = thinnest_judged(lumen)
    wide = [vessel for vessel in vessels if 2 * vessel.radius.max() >= thinnest]
    if not wide:
        return Findings()
    surroundings = _Surroundings(lumen, vessels)
    smallest_bulge = BULGE_FROM_VOXELS * lumen.voxel_width
    found = [finding for vessel in wide for finding in _narrowings(vessel)]
    found += [finding for vessel in wide for finding in _bulges(vessel, surroundings, smallest_bulge)]
    found += _gaps(wide, max(GAP_FROM_MM, thinnest), lumen.step)
    found = [f for f in found if f.vessel_diameter_mm >= thinnest and not _is_at_edge(lumen, f)]
    return Findings(_one_for_each_place(sorted(found, key=lambda finding: -finding.weight)))


def _narrowings(vessel: Vessel) -> Iterator[Finding]:
    radius = vessel.radius
    remaining = 1 - NARROWING_FROM_PERCENT / 100
    for index in _peaks(-radius):
        if radius[index] > remaining * radius.max():
            continue
        # The narrower side is the reference, so a vessel that tapers or steps down is not a finding.
        reference = min(_radius_kept_up(vessel, index, direction) for direction in (-1, 1))
        if radius[index] <= remaining * reference:
            place, along = vessel.course.points[index], vessel.along[index]
            yield Finding("narrowing", place, 2 * radius[index], 2 * reference, vessel, along)


def _radius_kept_up(vessel: Vessel, index: int, direction: int) -> float:
    """The widest radius that the vessel keeps for a diameter and a half, on one side of a point."""
    radius = vessel.tube_radius[vessel.stretch(index, 0, direction * (12 + 8 * vessel.radius[index]))]
    step = vessel.along[-1] / (len(vessel.along) - 1)
    # Where the vessel soon ends, as at the scan's edge, half of what there is must do.
    window = min(len(radius) // 2, int(3 * radius.max() / step)) + 1
    return float(np.median(sliding_window_view(radius, window), axis=1).max())


def _bulges(vessel: Vessel, surroundings: "_Surroundings", smallest: float) -> Iterator[Finding]:
    widths = vessel.width
    factor = 1 + BULGE_FROM_PERCENT / 100
    for index in _peaks(widths):
        width = widths[index]
        if 2 * width < smallest or width < factor * _radius_around(vessel, index, width, vessel.radius):
            continue
        place = vessel.course.points[index]
        passing = surroundings.near(place, 1.5 * width)
        reference = max(_radius_around(other, at, width, other.radius) for other, at in passing)
        as_tube = max(_radius_around(other, at, width, other.tube_radius) for other, at in passing)
        depth = vessel.depth[vessel.stretch(index, -width, width)].max()
        # A lump of fat in the mask is flat, or has no length of tube beside it.
        beside = max(other.along[-1] for other, _ in passing) - 2 * width
        is_lump = depth < 0.8 * reference or as_tube < 0.6 * reference or beside < 8 * reference
        if is_lump or not 0 < factor * reference <= width:
            continue
        # Two tubes that run together, as the limbs of a tight bend or of a narrow fork do, share one
        # cross-section. Only a larger ball then proves a bulge.
        forks = len(passing) > 1 and width < np.sqrt(2) * reference
        if depth >= factor * reference or not (forks or _doubles_back(vessel, index, width)):
            sac = surroundings.excess(place, 2 * width, reference)
            centre = sac.mean(axis=0) if len(sac) else place
            bulge = Finding("bulge", centre, 2 * width, 2 * reference, vessel, vessel.along[index])
            bulge.size_mm, bulge.sac_ras_mm = 2 * width, sac
            yield bulge


def _doubles_back(vessel: Vessel, index: int, width: float) -> bool:
    sides = [vessel.course.points[vessel.stretch(index, way * width, way * 4 * width)] for way in (-1, 1)]
    if min(map(len, sides)) < 2:
        return False
    before, after = (unit(side[-1] - side[0]) for side in sides)
    return bool(before @ after < -0.2)


def _radius_around(vessel: Vessel, index: int, width: float, radius: np.ndarray) -> float:
    """The usual `radius` on the wider side of a bulge, or 0 where the vessel does not reach past it."""
    # The longer reach sees past a narrowing, beside which a normal vessel would look wide.
    reaches = product((-width, width), (5, 10))
    sides = [radius[vessel.stretch(index, 1.5 * way, far * way)] for way, far in reaches]
    return max((float(np.median(side)) for side in sides if len(side)), default=0.0)


def _gaps(vessels: list[Vessel], thinnest: float, step: float) -> list[Finding]:
    """Wide vessels that end bluntly. Two ends that face each other are one gap, even if they taper."""
    ends = [_DeadEnd(vessel, end, step) for vessel in vessels for end in (0, -1) if vessel.course.free[end]]
    ends = [end for end in ends if end.diameter >= thinnest]
    gaps, paired = [], set[int]()
    tips = np.array([end.tip for end in ends]).reshape(-1, 3)
    for pair in sorted(KDTree(tips).query_pairs(LONGEST_GAP_MM)):
        one, other = (ends[index] for index in pair)
        across = unit(other.tip - one.tip)
        if paired.isdisjoint(pair) and min(across @ one.heading, -across @ other.heading) > 0.6:
            paired.update(pair)
            gaps.append(one.gap_at((one.tip + other.tip) / 2))
    return gaps + [end.gap_at(end.tip) for i, end in enumerate(ends) if i not in paired and end.is_blunt]


class _DeadEnd:
    def __init__(self, vessel: Vessel, end: int, step: float) -> None:
        self.vessel, self.along, self.tip = vessel, vessel.along[end], vessel.tips[end]
        back = abs(vessel.along - self.along) + np.linalg.norm(self.tip - vessel.course.points[end])
        widths = 2 * vessel.tube_radius
        widest = widths[back <= 3 * widths + step].max(initial=0)
        # A blob is no vessel: this must have been a tube for some diameters.
        last = widths[back <= 4 * widest + step]
        is_tube = widest and back.max() >= 3 * widest and np.count_nonzero(last) >= 0.8 * len(last)
        self.diameter = float(np.median(last)) if is_tube else 0.0
        self.is_blunt = widths[back <= 1.1 * self.diameter + step].max(initial=0) >= 0.8 * self.diameter
        self.heading = unit(self.tip - vessel.course.points[np.abs(back - 2 * widest).argmin()])

    def gap_at(self, place: np.ndarray) -> Finding:
        return Finding("gap", place, 0.0, self.diameter, self.vessel, self.along)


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
            reach = 1.5 * finding.vessel_diameter_mm + finding.diameter_mm / 2
            covered.update(places.query_ball_point(finding.position_ras_mm, reach))
    return kept


class _Surroundings:
    """Looks up what lies around a place."""

    def __init__(self, lumen: Lumen, vessels: list[Vessel]) -> None:
        self._voxels = KDTree(lumen.points, balanced_tree=False)
        self._rows = [(vessel, index) for vessel in vessels for index in range(len(vessel.along))]
        self._tree = KDTree(np.vstack([vessel.course.points for vessel in vessels]))

    def near(self, place: np.ndarray, reach: float) -> list[tuple[Vessel, int]]:
        """Each vessel within reach, with the index of its nearest point."""
        rows = self._tree.query_ball_point(place, reach)
        rows.sort(key=lambda row: -float(np.linalg.norm(self._tree.data[row] - place)))
        return list({id(self._rows[row][0]): self._rows[row] for row in rows}.values())

    def excess(self, place: np.ndarray, reach: float, radius: float) -> np.ndarray:
        """The lumen near a place that tubes of this radius do not account for."""
        voxels = self._voxels.data[self._voxels.query_ball_point(place, reach)]
        return voxels[self._tree.query(voxels)[0] > radius]
