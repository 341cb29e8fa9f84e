"""From the names of centrelines to those of voxels."""

import numpy as np
from nibabel.affines import apply_affine
from scipy.spatial import KDTree

from angiolift.arteries.graph import VesselGraph
from angiolift.arteries.namer import Names
from angiolift.arteries.network import BOTH_ACAS
from angiolift.artery_values import NOT_CEREBRAL, VALUE_OF, values_of

THIN_SEGMENT_MM = 1.0  # a usual communicating artery, which wider voxels can miss
_SPECK_REACH_MM = 8  # a speck this near a tree is a faint part of it
_FORK_RADII = 1.2
_ACOM_PLACE, _ACOM_REACH_MM = np.array([0, 10, 3]), 9  # in the head's frame
_RIGHT_ACA, _LEFT_ACA, _ACOM = (VALUE_OF[name] for name in ("R-ACA", "L-ACA", "Acom"))


def voxel_values(
    graph: VesselGraph, names: Names, points: np.ndarray, step: np.ndarray, width_mm: float
) -> np.ndarray:
    """The value of the voxel at each point, which lies beside that `step` or, at -1, in a speck."""
    values = names.values[step].astype(np.uint8)
    specks = np.flatnonzero(step < 0)
    if len(specks):
        distance, nearest = KDTree(graph.middle, balanced_tree=False).query(points[specks])
        is_faint = (distance < _SPECK_REACH_MM) & np.isin(
            names.values[nearest], values_of("MCA", "ACA", "PCA", "other")
        )
        values[specks] = np.where(is_faint, names.values[nearest], NOT_CEREBRAL)

    fused = np.flatnonzero(values == BOTH_ACAS)
    is_right = (points[fused] - graph.middle[step[fused]]) @ names.frame[0, :3] > 0
    values[fused] = np.where(is_right, _RIGHT_ACA, _LEFT_ACA)
    _give_forks_to_trunks(graph, names, points, values)
    if width_mm <= THIN_SEGMENT_MM and _ACOM not in values:
        _mark_short_acom(graph, names, points, values, width_mm)
    return values


def _give_forks_to_trunks(graph: VesselGraph, names: Names, points: np.ndarray, values: np.ndarray) -> None:
    """A carotid or the basilar artery ends at the far wall of its fork, and not where the axes meet."""
    daughters = values_of("MCA", "ACA", "PCA", "VA", "Pcom")
    forks = graph.steps[np.isin(names.values, daughters)]
    voxels = np.flatnonzero(np.isin(values, daughters))
    for trunk in values_of("ICA", "BA"):
        own = np.flatnonzero(names.values == trunk)
        for row, end in np.argwhere(np.isin(graph.steps[own], forks)):
            fork = graph.steps[own[row], end]
            if graph.degree[fork] > 2:
                offset = points[voxels] - graph.points[fork]
                values[voxels[np.vecdot(offset, offset) < (_FORK_RADII * graph.radius[own[row]]) ** 2]] = (
                    trunk
                )


def _mark_short_acom(
    graph: VesselGraph, names: Names, points: np.ndarray, values: np.ndarray, width_mm: float
) -> None:
    """An Acom that is shorter than it is wide has no centreline: the two ACAs just meet."""
    right, left = (graph.steps[np.isin(names.values, [side, BOTH_ACAS])] for side in (_RIGHT_ACA, _LEFT_ACA))
    meetings = np.intersect1d(right, left)
    distance = np.linalg.norm(apply_affine(names.frame, graph.points[meetings]) - _ACOM_PLACE, axis=1)
    if distance.min(initial=np.inf) < _ACOM_REACH_MM:
        meeting = meetings[distance.argmin()]
        voxels = np.flatnonzero(np.isin(values, [_RIGHT_ACA, _LEFT_ACA]))
        offset = points[voxels] - graph.points[meeting]
        is_near = np.linalg.norm(offset, axis=1) < graph.radius[(graph.steps == meeting).any(axis=1)].max()
        values[voxels[is_near & (abs(offset @ names.frame[0, :3]) < width_mm)]] = _ACOM
