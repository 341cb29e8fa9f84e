"""In a head, name each finding's artery, and leave out what is normal there or is on no cerebral artery."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from angiolift.artery_values import ARTERIES, NOT_CEREBRAL, OTHER, Artery
from angiolift.measure.finding import Finding
from angiolift.measure.surroundings import Surroundings

NAMED_WITHIN_MM = 10  # a sac looks like no artery, so it and its stalk may well be named as none
TRUNK_FROM_MM = 2.5  # wider than any cerebellar or cortical artery
WIDEST_ARTERY_MM = 6
NEAR_CIRCLE_MM = 22  # farther out, thin arteries fade from most masks. Twice as far, a wide end is a vein's
_COMMUNICATING = ("Acom", "Pcom")
# An artery that is thin for this many millimetres, up to where another feeds its way on, was born so.
_BORN_THIN = {"ACA": ("Acom", 6), "PCA": ("Pcom", 5), "VA": ("BA", 12)}
_INFLOW = ("ICA", "VA", "BA")


def on_cerebral_arteries(found: list[Finding], around: Surroundings, values: np.ndarray) -> list[Finding]:
    names = _Names(around, values)
    judge = {"bulge": names.keeps_bulge, "narrowing": names.keeps_narrowing, "gap": names.keeps_gap}
    return [finding for finding in found if judge[finding.kind](finding)]


class _Names:
    """Each `keeps_` method also writes the artery's name into the finding."""

    def __init__(self, around: Surroundings, values: np.ndarray) -> None:
        self.around, self.values = around, values

    def keeps_bulge(self, bulge: Finding) -> bool:
        around = self.around
        sac = around.voxels.query(bulge.sac_ras_mm)[1]
        # Its artery is the one that it stands on, whatever its own voxels were called.
        tubes = around.tubes.rows[around.centres.query(bulge.sac_ras_mm)[1]]
        ball = around.lumen.depth[sac].max()
        distance, source = self._to_cerebral
        near = tubes[distance[tubes] <= NAMED_WITHIN_MM]
        if not len(near):
            # The names may be wrong: a plain, wide sac stays if its vessel leads to the cerebral arteries.
            return bool(np.isfinite(distance[sac[0]]) and 2 * ball >= max(4, 1.2 * bulge.vessel_diameter_mm))
        artery = _commonest(self.values[source[near]], around.lumen.depth[near] ** 2)
        bulge.artery = artery.name
        return not self._is_cut_carotid(bulge, sac, ball)

    def _is_cut_carotid(self, bulge: Finding, sac: np.ndarray, ball: float) -> bool:
        """A mask may hold only the last centimetre of a carotid. That is long, and no trunk feeds it."""
        artery = _commonest(self.values[sac])
        own = self.values == artery.value
        is_tube = ball <= WIDEST_ARTERY_MM / 2 and (bulge.size_mm or 0) > 3.7 * ball
        is_most = len(sac) > 0.35 * np.count_nonzero(own) and not self.around.lumen.at_edge[own].any()
        is_fed = self.around.widest_tube(bulge.position_ras_mm, NEAR_CIRCLE_MM / 2) >= 0.9 * ball
        return bool(artery.kind == "ICA" and is_tube and is_most and not is_fed)

    def keeps_narrowing(self, narrowing: Finding) -> bool:
        artery = self._name(narrowing)
        other, born_from = _BORN_THIN.get(artery.kind, ("", np.inf))
        if (length := narrowing.length_mm or 0) > born_from:
            near = self.values[self.around.rows_within(narrowing.position_ras_mm, length + TRUNK_FROM_MM)]
            if np.isin(near, _values_of((other,))).any():
                return False
        return artery.kind not in _COMMUNICATING and self._is_judged(narrowing, artery)

    def keeps_gap(self, gap: Finding) -> bool:
        artery = self._name(gap)
        is_lone = gap.length_mm is None
        reach = NEAR_CIRCLE_MM * (1 if gap.vessel_diameter_mm < TRUNK_FROM_MM else 2)
        is_far = reach < self._inflow.query(gap.position_ras_mm)[0] < np.inf
        return self._is_judged(gap, artery) and not (is_lone and is_far)

    def _name(self, finding: Finding) -> Artery:
        """By the voxels about it, of which a few cerebral ones do: a name often changes at a break."""
        around, vessel = self.around, finding.vessel
        place = vessel.course.points[np.abs(vessel.along - finding.along_mm).argmin()]
        rows = np.append(
            around.rows_within(place, finding.vessel_diameter_mm / 2), around.voxels.query(place)[1]
        )
        distance, source = self._to_cerebral
        near = rows[distance[rows] <= finding.vessel_diameter_mm]
        artery = _commonest(self.values[source[near]]) if len(near) else ARTERIES[NOT_CEREBRAL]
        finding.artery = artery.name
        return artery

    @staticmethod
    def _is_judged(finding: Finding, artery: Artery) -> bool:
        is_twig = artery.value == OTHER and finding.vessel_diameter_mm < TRUNK_FROM_MM
        return artery.value != NOT_CEREBRAL and not is_twig

    @cached_property
    def _to_cerebral(self) -> tuple[np.ndarray, np.ndarray]:
        return self.around.lumen.nearest_of(np.flatnonzero(self.values != NOT_CEREBRAL))

    @cached_property
    def _inflow(self) -> KDTree:
        return KDTree(
            self.around.lumen.points[np.isin(self.values, _values_of(_INFLOW))], balanced_tree=False
        )


def _commonest(values: np.ndarray, weights: np.ndarray | None = None) -> Artery:
    return ARTERIES[int(np.bincount(values, weights).argmax())]


def _values_of(kinds: tuple[str, ...]) -> list[int]:
    return [artery.value for artery in ARTERIES.values() if artery.kind in kinds]
