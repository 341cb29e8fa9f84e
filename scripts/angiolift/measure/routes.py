"""The easiest ways through a lumen, which keep to its ridges: the centres of the largest balls that fit."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from angiolift.measure.curves import norms
from angiolift.measure.lumen import Lumen

_STEEPNESS = 6  # a way half as wide costs 64 times as much


class Routes:
    """A tree from each root to every voxel of its piece.

    Attributes:
        parent: (N,) the voxel before each. A root, or a voxel that no root reaches, is its own.
        cost: (N,) of the way there.
        along: (N,) the length of the way there.
    """

    def __init__(self, lumen: Lumen, width: np.ndarray, roots: np.ndarray) -> None:
        graph, toll = lumen.graph, width**-_STEEPNESS
        costs = graph.data * (np.repeat(toll, np.diff(graph.indptr)) + toll[graph.indices])
        self.cost, parent, _ = dijkstra(
            csr_array((costs, graph.indices, graph.indptr), graph.shape),
            directed=False,
            indices=roots,
            min_only=True,
            return_predecessors=True,
        )
        self.parent = np.where(parent < 0, np.arange(len(parent)), parent)
        # Each voxel's ancestor 1, 2, 4... steps back, so that a dozen passes sweep the whole tree.
        self._leaps = [self.parent]
        while not np.array_equal(leap := self._leaps[-1][self._leaps[-1]], self._leaps[-1]):
            self._leaps.append(leap)
        self.along = norms(lumen.points - lumen.points[self.parent])
        for leap in self._leaps:
            self.along = self.along + self.along[leap]

    def most_beyond(self, values: np.ndarray) -> np.ndarray:
        """For each voxel, the greatest value among it and all that are reached through it."""
        values = values.copy()
        for leap in self._leaps:
            np.maximum.at(values, leap, values.copy())
        return values
