"""Each named artery as a part of the centreline graph: its branches, its main course and its trunk."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from angiolift.arteries.graph import VesselGraph, adjacency, connected_parts
from angiolift.artery_values import ARTERIES, NOT_CEREBRAL
from angiolift.measure.curves import arc_length, norms

TRUNKS = {"MCA": "M1", "ACA": "A1", "PCA": "P1"}
# What each artery starts on. A fork's two daughters also start on each other, where their parent is occluded.
_SOURCES = {"MCA": ("ICA", "ACA"), "ACA": ("ICA", "MCA"), "PCA": ("BA", "other PCA"), "Pcom": ("ICA",)}
_TRUNK_ENDS = {"ACA": ("Acom", "other ACA"), "PCA": ("Pcom",)}
_USUAL_TRUNK_MM = {"MCA": 30, "ACA": 18, "PCA": 10}  # taken where nothing marks the trunk's end
_LONGEST_TRUNK_MM = 38
_CIRCLE_REACH_MM = 35
_MAIN_FORK_SHARE = 0.1  # of the tree's length, that a side branch must feed to end the M1


class ArteryCourse:
    """One artery's own steps.

    Attributes:
        rows: the points of the whole graph that it holds.
        graph: its steps, among those points alone.
    """

    def __init__(self, whole: VesselGraph, held: np.ndarray) -> None:
        self.held = np.flatnonzero(held)
        self.rows, steps = np.unique(whole.steps[held], return_inverse=True)
        self.graph = VesselGraph(whole.points[self.rows], steps, whole.radius[held])
        self.radius = np.bincount(steps.ravel(), self.graph.radius.repeat(2)) / self.graph.degree
        self._links = adjacency(steps, self.graph.length, len(self.rows))
        self.course = np.empty(0, dtype=int)  # its own points, from its origin along its main branch
        self.trunk = self.course  # the first of those, or none where it is not joined to its source

    @cached_property
    def chords(self) -> np.ndarray:
        """The distance between the ends of each branch. Only forks within the artery part its branches."""
        ends = self.graph.steps.copy()
        is_end = self.graph.degree[ends] != 2
        ends[is_end] = len(self.rows) + np.arange(is_end.sum())
        branch = connected_parts(ends, len(self.rows) + is_end.sum())[np.nonzero(is_end)[0]]
        points = self.graph.points[self.graph.steps[is_end][np.argsort(branch)]]
        return norms(points[::2] - points[1::2])

    def follow_whole(self, sources: np.ndarray) -> None:
        """An artery that is all trunk: it runs from its source, or else upwards."""
        self._follow(self._largest_part(np.arange(len(self.rows)))[0])
        self._follow(self.course[-1])
        ends = self.graph.points[self.course[[0, -1]]]
        first, last = KDTree(sources).query(ends)[0] if len(sources) else ends[:, 2]
        self.trunk = self.course = self.course if first <= last else self.course[::-1]

    def follow_tree(self, kind: str, source_rows: np.ndarray, end_rows: np.ndarray, hub: np.ndarray) -> None:
        """The trunk runs from the source to one of `end_rows` or, in an MCA, to the first main fork."""
        contacts = np.flatnonzero(np.isin(self.rows, source_rows))
        starts = self._largest_part(contacts if len(contacts) else np.arange(len(self.rows)))
        distance, previous = self._follow(starts[norms(self.graph.points[starts] - hub).argmin()])
        if not len(contacts):
            return
        ends = self._main_forks(previous) if kind == "MCA" else np.flatnonzero(np.isin(self.rows, end_rows))
        ends = ends[(distance[ends] > 2) & (distance[ends] < _LONGEST_TRUNK_MM)]
        if len(ends):
            self.trunk = _way_to(ends[distance[ends].argmin()], previous)
            if self.trunk[-1] not in self.course:
                self.course = self.trunk
        elif distance[self.course[-1]] > _USUAL_TRUNK_MM[kind] * (
            0.1 if kind == "MCA" else 0.6
        ):  # no mere stump
            self.trunk = self.course[distance[self.course] <= _USUAL_TRUNK_MM[kind]]

    def trunk_steps(self) -> np.ndarray:
        """Rows of the whole graph's steps."""
        return self.held[np.isin(self.graph.steps, self.trunk).all(axis=1)]

    def along_trunk(self) -> np.ndarray:
        return arc_length(self.graph.points[self.trunk])

    def _largest_part(self, points: np.ndarray) -> np.ndarray:
        """Those of the points that lie in the connected part of most volume."""
        graph = self.graph
        part = np.zeros(len(self.rows), dtype=int)
        part[graph.steps] = graph.piece[:, None]
        volume = np.bincount(graph.piece, graph.length * graph.radius**2)[part[points]]
        return points[volume == volume.max()]

    def _follow(self, origin: int) -> tuple[np.ndarray, np.ndarray]:
        """Set the course to the way from `origin` that holds the most blood."""
        distance, previous = dijkstra(self._links, directed=False, indices=origin, return_predecessors=True)
        reached = np.flatnonzero(previous >= 0)
        held = (distance[reached] - distance[previous[reached]]) * self.radius[reached] ** 2
        tree = adjacency(np.column_stack([previous[reached], reached]), held, len(self.rows))
        self.course = _way_to(reached[dijkstra(tree, indices=origin)[reached].argmax()], previous)
        return distance, previous

    def _main_forks(self, previous: np.ndarray) -> np.ndarray:
        aside = np.setdiff1d(np.flatnonzero(previous >= 0), self.course)
        if not len(aside):
            return aside
        edges = np.column_stack([previous[aside], aside])
        length, twig = norms(np.subtract(*self.graph.points[edges.T])), connected_parts(edges, len(self.rows))
        is_main = np.bincount(twig, length)[twig] > max(_MAIN_FORK_SHARE * length.sum(), 5)
        return np.intersect1d(edges[is_main, 0], self.course)


def artery_courses(graph: VesselGraph, held: dict[int, np.ndarray]) -> dict[int, ArteryCourse]:
    """`held` says which steps each artery value has."""
    courses = {
        value: ArteryCourse(graph, own) for value, own in held.items() if value != NOT_CEREBRAL and own.any()
    }

    def rows_of(kinds: Collection[str], side: str) -> np.ndarray:
        """The points of these arteries, as one on this side sees them."""
        rows = [np.empty(0, dtype=int)]
        for value, course in courses.items():
            artery = ARTERIES[value]
            if (artery.kind if artery.side in (side, "") else f"other {artery.kind}") in kinds:
                rows.append(course.rows)
        return np.concatenate(rows)

    trees = rows_of([*TRUNKS, *(f"other {kind}" for kind in TRUNKS)], "right")
    forks = graph.points[np.intersect1d(rows_of(("BA", "ICA", "other ICA"), "right"), trees)]
    # Roughly the circle's middle, or else the point below the vessels' own.
    hub = (
        np.median(forks, axis=0)
        if len(forks)
        else np.append(graph.middle[:, :2].mean(0), graph.middle[:, 2].min())
    )
    for value, course in courses.items():
        kind, side = ARTERIES[value].kind, ARTERIES[value].side
        sources = rows_of(_SOURCES.get(kind, ()), side)
        if kind in TRUNKS:
            near = sources[
                norms(graph.points[sources] - hub) < _CIRCLE_REACH_MM
            ]  # farther out, trees only touch
            course.follow_tree(kind, near, rows_of(_TRUNK_ENDS.get(kind, ()), side), hub)
        elif kind != "other":
            course.follow_whole(graph.points[sources])
    return courses


def _way_to(point: int, previous: np.ndarray) -> np.ndarray:
    way, before = [point], previous.tolist()
    while before[way[-1]] >= 0:
        way.append(before[way[-1]])
    return np.array(way[::-1])
