"""What lies around a place: voxels, centrelines and normal tubes."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from angiolift.measure.calibre import Vessel
from angiolift.measure.lumen import Lumen
from angiolift.measure.ridges import normal_tubes

LEAST_DEPTH_MM = 0.9  # a piece that is thinner throughout can have no finding


class Surroundings:
    def __init__(self, lumen: Lumen, vessels: list[Vessel]) -> None:
        self.lumen, self.vessels = lumen, vessels
        self.voxels = KDTree(lumen.points, balanced_tree=False)
        self.tubes = normal_tubes(lumen, self.voxels, LEAST_DEPTH_MM)
        self.centres = KDTree(lumen.points[self.tubes.rows])

    def rows_within(self, place: np.ndarray, reach: float) -> np.ndarray:
        return np.array(self.voxels.query_ball_point(place, reach, return_sorted=True), dtype=int)

    def widest_tube(self, place: np.ndarray, reach: float) -> float:
        """The greatest normal radius within reach, or 0."""
        return float(self.tubes.radius[self.centres.query_ball_point(place, reach)].max(initial=0))

    def nearest_vessel(self, place: np.ndarray) -> tuple[Vessel, float]:
        """With the distance along it."""
        tree, starts = self._centrelines
        point = tree.query(place)[1]
        index = np.searchsorted(starts, point, side="right") - 1
        return self.vessels[index], self.vessels[index].along[point - starts[index]]

    @cached_property
    def _centrelines(self) -> tuple[KDTree, np.ndarray]:
        lines = [vessel.course.points for vessel in self.vessels]
        return KDTree(np.vstack(lines)), np.cumsum([0, *map(len, lines)])
