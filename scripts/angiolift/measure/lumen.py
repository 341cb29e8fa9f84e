"""A mask as a list of its vessel voxels, so that no later step touches the empty volume."""

from functools import cached_property
from itertools import product

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from angiolift.errors import InputError
from angiolift.measure.curves import norms

# One of each opposite pair among a voxel's 26 neighbours.
_FORWARD = np.array([offset for offset in product((-1, 0, 1), repeat=3) if offset > (0, 0, 0)])
_SEARCHED_VOXELS = 12
# Trees have 1 to 3 voxels for each face of their wall, and under 6 with a giant sac on the finest grid.
_SOLID_VOXELS_PER_FACE = 8
_LARGEST_SOLID_VOXELS = 500_000
_FACES = np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])


class Lumen:
    """Vessel voxels in RAS millimetres, with their links to each other and their distance to the wall.

    Attributes:
        points: (N, 3) voxel centres.
        links: (N, N) distance between voxels that touch, each pair once.
        graph: the same, in compressed rows.
        piece: (N,) the connected piece that each voxel lies in.
        depth: (N,) distance to the nearest background voxel.
        step: the longest link.
    """

    def __init__(self, indices: np.ndarray, shape: tuple[int, ...], affine: np.ndarray) -> None:
        self.shape, self.affine = shape, affine
        self.spacing = voxel_sizes(affine)
        self.voxel_volume = abs(float(np.linalg.det(affine[:3, :3])))
        self._padded = np.add(shape, 2)  # so that no neighbour wraps round to the next row
        self._strides = np.array([self._padded[1] * self._padded[2], self._padded[2], 1])
        self._keys = np.sort((indices + 1) @ self._strides)
        exposed = [~self._neighbours(face)[1] for face in _FACES]
        if len(indices) > max(_LARGEST_SOLID_VOXELS, _SOLID_VOXELS_PER_FACE * int(np.sum(exposed))):
            raise InputError(
                f"the mask is a solid of {len(indices):,} voxels, not vessels. "
                "Give a mask of vessels, as `angiolift segment` writes."
            )
        self.points = self._positions(self._keys)

        lengths = np.linalg.norm(_FORWARD @ affine[:3, :3].T, axis=1)
        self.step = float(lengths.max())
        self.links = self._link(lengths)
        self.graph = self.links.tocsr()
        self.piece = connected_components(self.graph, directed=False)[1]

        beside = [self._keys[rows] + face @ self._strides for rows, face in zip(exposed, _FACES, strict=True)]
        self._wall = KDTree(self._positions(np.unique(np.concatenate(beside))), balanced_tree=False)
        # Deep in a solid the whole wall is about as near, and a search would visit all of it.
        way, source = self.nearest_of(np.flatnonzero(np.any(exposed, axis=0)))
        self.depth = norms(self.points - self.points[source]) + self.voxel_width / 2
        shallow = way < _SEARCHED_VOXELS * self.voxel_width
        self.depth[shallow] = self.depth_at(self.points[shallow])

    @property
    def voxel_width(self) -> float:
        """The side of a cube with a voxel's volume."""
        return self.voxel_volume ** (1 / 3)

    @cached_property
    def at_edge(self) -> np.ndarray:
        """(N,) whether each voxel is among the scan's outermost."""
        return self.distance_to_edge(self.points) < self.spacing.min() / 2

    def depth_at(self, points: np.ndarray) -> np.ndarray:
        """The radius of the largest ball about each point inside the lumen."""
        return self._wall.query(points)[0]

    def nearest_of(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's distance through the lumen to the nearest source, and its row (under 0: none)."""
        distance, _, source = dijkstra(
            self.graph, directed=False, indices=sources, min_only=True, return_predecessors=True
        )
        return distance, source

    def parts(self, labels: np.ndarray) -> np.ndarray:
        """Number the connected parts in which voxels have the same label."""
        links = self.links
        same = labels[links.row] == labels[links.col]
        joined = coo_array((links.data[same], (links.row[same], links.col[same])), shape=links.shape)
        return connected_components(joined, directed=False)[1]

    def distance_to_edge(self, points: np.ndarray) -> np.ndarray:
        """How far each point is from the scan's outermost voxels."""
        indices = apply_affine(np.linalg.inv(self.affine), points)
        return (np.minimum(indices, np.subtract(self.shape, 1) - indices) * self.spacing).min(axis=-1)

    def _positions(self, keys: np.ndarray) -> np.ndarray:
        return apply_affine(self.affine, np.column_stack(np.unravel_index(keys, self._padded)) - 1)

    def _neighbours(self, offset: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each voxel, the row of its neighbour at this offset, and whether there is one."""
        wanted = self._keys + offset @ self._strides
        rows = np.minimum(np.searchsorted(self._keys, wanted), len(wanted) - 1)
        return rows, self._keys[rows] == wanted

    def _link(self, lengths: np.ndarray) -> coo_array:
        pairs = [
            np.array([np.flatnonzero(found), rows[found]], dtype=np.int32)
            for rows, found in map(self._neighbours, _FORWARD)
        ]
        weights = np.repeat(lengths, [pair.shape[1] for pair in pairs])
        return coo_array((weights, tuple(np.hstack(pairs))), shape=(len(self._keys),) * 2)
