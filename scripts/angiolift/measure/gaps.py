"""Gaps: wide vessels that stop. An occlusion, a flow void, a tight stenosis, or a fault in the mask."""

import numpy as np
from scipy.spatial import KDTree

from angiolift.measure.calibre import Vessel
from angiolift.measure.curves import norms, sphere, unit
from angiolift.measure.finding import Finding
from angiolift.measure.signal import Signal
from angiolift.measure.surroundings import Surroundings

LEAST_VESSEL_MM = 2.0  # thinner arteries fade out of every angiogram
LONGEST_MM = 15
_DIRECTIONS = sphere(2000)


def find_gaps(
    around: Surroundings, vessels: list[Vessel], thinnest: float, signal: Signal | None
) -> list[Finding]:
    """Wide vessels that end bluntly. Two ends that face each other are one gap, even if they taper."""
    step = around.lumen.step
    ends = [_DeadEnd(vessel, end, step) for vessel in vessels for end in (0, -1) if vessel.course.free[end]]
    least = max(LEAST_VESSEL_MM, thinnest)
    ends = sorted((end for end in ends if end.widest >= least), key=lambda end: -end.diameter)
    gaps, paired = [], set[int]()
    tips = np.array([end.tip for end in ends]).reshape(-1, 3)
    for pair in sorted(KDTree(tips).query_pairs(LONGEST_MM)):
        one, other = (ends[index] for index in pair)
        across = unit(other.tip - one.tip)
        facing = min(across @ one.heading, -across @ other.heading) > 0.6
        if facing and one.diameter >= least and paired.isdisjoint(pair):
            paired.update(pair)
            gap = one.gap_at((one.tip + other.tip) / 2)
            gap.signal_beyond, gap.length_mm = True, float(norms(other.tip - one.tip))
            gaps.append(gap)
    for index, end in enumerate(ends):
        if (
            index in paired
            or end.diameter < least
            or not end.is_blunt
            or (signal and end.is_stripped(signal))
        ):
            continue
        if end.turns_back(around):
            continue
        gap = end.gap_at(end.tip)
        gap.signal_beyond = end.goes_on(around, signal) if signal else None
        gaps.append(gap)
    return gaps


class _DeadEnd:
    def __init__(self, vessel: Vessel, end: int, step: float) -> None:
        self.vessel, self.along, self.tip = vessel, vessel.along[end], vessel.tips[end]
        back = abs(vessel.along - self.along) + np.linalg.norm(self.tip - vessel.course.points[end])
        widths = 2 * vessel.tube_radius
        widest = self.widest = widths[back <= 3 * widths + step].max(initial=0)
        # A blob is no vessel: this must have been a tube for some diameters.
        self.last = back <= 4 * widest + step
        last = widths[self.last]
        is_tube = widest and back.max() >= 3 * widest and np.count_nonzero(last) >= 0.8 * len(last)
        self.diameter = float(np.median(last)) if is_tube else 0.0
        self.is_blunt = widths[back <= 1.1 * self.diameter + step].max(initial=0) >= 0.8 * self.diameter
        self.heading = unit(self.tip - vessel.course.points[np.abs(back - 2 * widest).argmin()])

    def gap_at(self, place: np.ndarray) -> Finding:
        return Finding("gap", place, 0.0, self.diameter, self.vessel, self.along)

    def turns_back(self, around: Surroundings) -> bool:
        """Whether wide lumen lies off its axis here, as where a centreline stops in a closed bend."""
        lumen, rows = around.lumen, around.rows_within(self.tip, 1.5 * self.diameter)
        rows = rows[
            (lumen.piece[rows] == self.vessel.course.piece) & (lumen.depth[rows] > 0.35 * self.diameter)
        ]
        axis = KDTree(np.vstack([self.vessel.course.points[self.last], self.tip]))
        return bool((axis.query(lumen.points[rows])[0] > 0.6 * self.diameter).any())

    def is_stripped(self, signal: Signal) -> bool:
        """Whether the scan itself stops here, as when the skull was stripped: blank ahead, and not behind."""
        shell = 1.5 * self.diameter * _DIRECTIONS
        ahead = signal.at(self.tip + shell[_DIRECTIONS @ self.heading > 0.5])
        behind = signal.at(self.tip + shell[_DIRECTIONS @ self.heading < 0] - self.diameter * self.heading)
        blank = ahead.min()
        return bool(np.isclose(ahead, blank).mean() > 0.5 > np.isclose(behind, blank).mean())

    def goes_on(self, around: Surroundings, signal: Signal) -> bool:
        """Whether, on some line ahead, the scan is bright for two diameters."""
        distances = self.diameter * np.arange(1, LONGEST_MM / self.diameter + 3.1, 0.25)
        ahead = self.tip + _DIRECTIONS[_DIRECTIONS @ self.heading > 0.75][:, None] * distances[:, None]
        values = signal.at(ahead)
        tissue, blood = np.median(values), np.median(signal.at(self.vessel.course.points[self.last]))
        bright = (values > tissue + 0.35 * (blood - tissue)) & (around.lumen.distance_to_edge(ahead) >= 0)
        # The vessel's own last bend may lie ahead of it.
        bright &= KDTree(self.vessel.course.points).query(ahead)[0] > self.diameter
        runs = np.lib.stride_tricks.sliding_window_view(bright, 9, axis=1).all(axis=2)
        return bool(blood > tissue and runs.any())
