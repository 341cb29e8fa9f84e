"""Bulges: sacs, which are what normal vessels do not account for, and spindles, which are all round one."""

from collections.abc import Iterator

import numpy as np

from angiolift.measure.calibre import Vessel
from angiolift.measure.curves import peaks
from angiolift.measure.finding import Finding
from angiolift.measure.sacs import SWELLING, find_sacs, height_above_tubes, least_ball
from angiolift.measure.surroundings import Surroundings


def find_bulges(around: Surroundings) -> list[Finding]:
    if not len(around.tubes.rows):
        return []
    height = height_above_tubes(around)
    sacs = find_sacs(around, height)
    # A sac widens its vessel's cross-section too, and a spindle stands out of its tube too.
    claimed = np.zeros(len(height), bool)
    for sac in sacs:
        claimed[sac.rows] = not sac.may_be_spindle
    bulges = []
    spindles = (spindle for vessel in around.vessels for spindle in _spindles(around, vessel))
    for spindle in sorted(spindles, key=lambda spindle: -spindle.diameter_mm):
        rows = around.rows_within(spindle.position_ras_mm, 0.75 * spindle.diameter_mm)
        rows = rows[height[rows] > 0]
        if len(rows) and not claimed[rows].any():
            claimed[rows] = True
            spindle.sac_ras_mm = around.lumen.points[rows]
            bulges.append(spindle)
    return bulges + [sac.as_finding() for sac in sacs if not (sac.may_be_spindle and claimed[sac.rows].any())]


def _spindles(around: Surroundings, vessel: Vessel) -> Iterator[Finding]:
    widths = vessel.width
    for index in peaks(widths):
        width, place = float(widths[index]), vessel.course.points[index]
        if width < 1.4 * least_ball(around.lumen):
            continue
        away = (vessel.along - vessel.along[index]) / width
        # The longer reach sees past a narrowing, beside which a normal vessel would look wide.
        sides = [(way * away > 2) & (way * away < far) for way in (-1, 1) for far in (6, 12)]
        # It must have a tube on both sides, which a thick place in a sheet has not.
        if not all(side.any() and np.median(vessel.tube_radius[side]) > width / 5 for side in sides[::2]):
            continue
        normal = max(float(np.median(vessel.radius[side])) for side in sides)
        # Where vessels run together, the area grows but no larger ball fits. At a fork, a trunk is as wide.
        is_round = vessel.depth[abs(away) <= 0.5].max() >= 0.85 * width
        if is_round and width >= max(SWELLING * normal, 1.25 * around.widest_tube(place, 2 * width)):
            yield Finding(
                "bulge", place, 2 * width, 2 * normal, vessel, vessel.along[index], size_mm=2 * width
            )
