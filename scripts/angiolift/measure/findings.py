"""Gather the narrowings, bulges and gaps of a mask, name their arteries, and rank them."""

import numpy as np
from scipy.spatial import KDTree

from angiolift.measure.bulges import find_bulges
from angiolift.measure.calibre import Vessel
from angiolift.measure.finding import Finding, Findings
from angiolift.measure.gaps import find_gaps
from angiolift.measure.lumen import Lumen
from angiolift.measure.narrowings import LEAST_VESSEL_MM, find_narrowings
from angiolift.measure.relevance import on_cerebral_arteries
from angiolift.measure.signal import Signal
from angiolift.measure.surroundings import Surroundings

JUDGED_FROM_VOXELS = 3  # in a thinner vessel, one wrong voxel changes the diameter by over a third


def thinnest_judged(lumen: Lumen) -> float:
    """The diameter in millimetres below which a vessel gets no narrowing or gap."""
    return JUDGED_FROM_VOXELS * lumen.voxel_width


def find_findings(
    lumen: Lumen, vessels: list[Vessel], arteries: np.ndarray | None = None, signal: Signal | None = None
) -> Findings:
    """Ranked, with the weightiest first.

    Args:
        arteries: The artery value of each of the lumen's voxels, or None for a mask that is no head.
        signal: The scan, where it is at hand.
    """
    if not vessels:
        return Findings()
    around, thinnest = Surroundings(lumen, vessels), thinnest_judged(lumen)
    wide = [vessel for vessel in vessels if 2 * vessel.radius.max() >= max(thinnest, LEAST_VESSEL_MM)]
    bulges = list(find_bulges(around))
    in_bulge = np.zeros(len(lumen.points), bool)
    for bulge in bulges:
        in_bulge[around.voxels.query(bulge.sac_ras_mm)[1]] = True
    found = [finding for vessel in wide for finding in find_narrowings(around, vessel, in_bulge, signal)]
    found += find_gaps(around, wide, thinnest, signal)
    found = [f for f in found if f.vessel_diameter_mm >= thinnest and not _is_at_edge(lumen, f)]
    found += bulges
    if arteries is not None:
        found = on_cerebral_arteries(found, around, arteries)
    return _one_for_each_place(sorted(found, key=lambda finding: -finding.weight))


def _is_at_edge(lumen: Lumen, finding: Finding) -> bool:
    """A mask often stops a few slices short of the edge."""
    margin = finding.vessel_diameter_mm * (1 if finding.kind == "gap" else 0.5) + lumen.step
    return bool(lumen.distance_to_edge(finding.position_ras_mm) < margin)


def _one_for_each_place(ranked: list[Finding]) -> Findings:
    """Bulges are apart already, and none gives way to a finding of another kind."""
    places = KDTree(np.array([finding.position_ras_mm for finding in ranked]).reshape(-1, 3))
    kept, covered = Findings(), set()
    for index, finding in enumerate(ranked):
        if index not in covered or finding.kind == "bulge":
            kept.append(finding)
            reach = 1.5 * finding.vessel_diameter_mm + max(finding.diameter_mm, finding.length_mm or 0) / 2
            covered.update(places.query_ball_point(finding.position_ras_mm, reach))
    return kept
