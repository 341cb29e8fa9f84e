"""What the network is told of a graph. Training and naming both go through `Look`."""

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist

from angiolift.arteries.graph import Sections, VesselGraph, adjacency, connected_parts

FEATURES = 48
_WAVES = 2 * np.pi / np.array([150, 60, 24])
_FARTHEST_PATH_MM = 70
_WIDEST_ARTERY_MM = 3.5  # in radius; what is wider is a sinus, a sac, or fat that the mask took in
# Attention costs the square of its sections. So a large graph is shown in groups, each with the landmarks.
_LANDMARKS, _OTHERS = 130, 220


def rough_frame(graph: VesselGraph) -> np.ndarray:
    """The scanner's axes about the median of the vessels, which a wide sinus hardly moves."""
    centre = np.quantile(graph.middle, 0.5, axis=0, weights=graph.length, method="inverted_cdf")
    return from_matvec(np.eye(3), -centre)


class Look:
    """A graph in a guess at the head's frame, which is `rough` when it comes from `rough_frame`."""

    def __init__(self, graph: VesselGraph, frame: np.ndarray, rough: bool) -> None:
        # Names change within millimetres at the circle, and hardly at all far from it.
        distance = np.linalg.norm(apply_affine(frame, graph.middle), axis=1)
        self.sections = sections = Sections(graph, 25 if rough else np.clip(0.35 * distance, 5, 30))
        self.position = apply_affine(frame, sections.middle)
        self._piece = connected_parts(sections.ends, len(graph.points))
        self._piece_length = np.bincount(self._piece, sections.length)[self._piece]
        self.features = self._describe(frame, rough)

    def landmarks(self) -> np.ndarray:
        """The sections that show best how the head lies: wide, central, and in a large piece."""
        distance = np.linalg.norm(self.position, axis=1)
        radius = np.where(self.sections.radius < _WIDEST_ARTERY_MM, self.sections.radius, 0)
        worth = radius * np.minimum(self._piece_length, 100) / (distance + 40)
        return np.argsort(-worth, kind="stable")[:_LANDMARKS]

    def groups(self) -> list[np.ndarray]:
        """The landmarks with one share of the other sections each, from left to right."""
        landmarks = self.landmarks()
        others = np.setdiff1d(np.arange(len(self.position)), landmarks)
        others = others[np.argsort(self.position[others, 0], kind="stable")]
        return [np.append(landmarks, part) for part in np.array_split(others, len(others) // _OTHERS + 1)]

    def nearness(self, rows: np.ndarray) -> np.ndarray:
        """(4, n, n) a bias for each head of attention: along the vessels and through space, near and far."""
        points, ends = np.unique(self.sections.ends[rows], return_inverse=True)
        links = adjacency(ends, self.sections.length[rows], len(points))
        path = dijkstra(links, directed=False, limit=_FARTHEST_PATH_MM).astype(np.float32)
        for _ in range(2):
            path = np.minimum(path[ends[:, 0]], path[ends[:, 1]]).T
        path = np.minimum(path, _FARTHEST_PATH_MM)
        space = cdist(self.position[rows], self.position[rows]).astype(np.float32)
        return np.stack([path / -3, path / -12, np.minimum(space, 100) / -5, space / -40])

    def _describe(self, frame: np.ndarray, rough: bool) -> np.ndarray:
        sections, graph, position = self.sections, self.sections.graph, self.position
        ends = apply_affine(frame, graph.points[sections.ends])
        inward = (np.diff(np.vecdot(ends, ends), axis=1) < 0).astype(int)
        outward = np.arange(len(ends))[:, None], np.hstack([inward, 1 - inward])
        ends, degree = ends[outward], graph.degree[sections.ends[outward]]
        heading = (ends[:, 1] - ends[:, 0]) / sections.length[:, None]
        distance = np.linalg.norm(position, axis=1)
        nearest = np.full(self._piece.max() + 1, np.inf)
        np.minimum.at(nearest, self._piece, distance)
        phases = (position[:, :, None] * _WAVES).reshape(len(position), -1)
        radius = np.minimum(sections.radius, _WIDEST_ARTERY_MM + 1)
        columns = [
            *(position / 35, np.sin(phases), np.cos(phases), np.tanh(position[:, :1] / [2, 8])),
            *(np.abs(position[:, 0]) / 25 - 1, distance / 30 - 1.5, np.log(nearest[self._piece] + 5) - 3),
            *(1.5 * heading, 2 * heading[:, [0, 1, 2, 0, 0, 1]] * heading[:, [0, 1, 2, 1, 2, 2]]),
            5 * (position - ends.mean(axis=1)) / (sections.length[:, None] + 2),
            *(degree == 1, degree > 2, np.log(sections.length + 1) - 2.3, 2.5 * np.log(radius)),
            np.log(np.bincount(graph.branch, graph.length)[graph.branch[sections.central]] + 1) - 3,
            np.log(np.minimum(self._piece_length, 500) + 5) / 1.5 - 3,
            np.tile([rough, not rough], (len(position), 1)),
        ]
        return np.column_stack(columns).astype(np.float32)
