"""Vessels drawn one line at a time, each step with its artery value."""

from dataclasses import dataclass

import numpy as np

from angiolift.arteries.graph import VesselGraph

UNKNOWN = 0  # the value of a step whose name is not known
GROUPS = ["traced", "distal", "small", "sinus", "deep", "lateral", "surface", "face", "bits", "scalp", "cap"]
STEP_MM = 2.5


@dataclass
class Scene:
    """A graph and, for each of its steps, the truth."""

    graph: VesselGraph
    value: np.ndarray
    line: np.ndarray
    group: np.ndarray  # index into GROUPS

    def only(self, kept: np.ndarray) -> Scene:
        graph = VesselGraph(self.graph.points, self.graph.steps[kept], self.graph.radius[kept])
        return Scene(graph, self.value[kept], self.line[kept], self.group[kept])


def evenly(course: np.ndarray) -> np.ndarray:
    """The same course, in steps of about STEP_MM."""
    along = np.append(0, np.linalg.norm(np.diff(course, axis=0), axis=1).cumsum())
    wanted = np.linspace(0, along[-1], int(along[-1] / STEP_MM) + 2)
    return np.column_stack([np.interp(wanted, along, axis) for axis in course.T])


class Sketch:
    def __init__(self, rng: np.random.Generator, nodes: np.ndarray) -> None:
        self.rng = rng
        self._points, self._count = [nodes], len(nodes)
        self._lines: list[tuple[np.ndarray, np.ndarray, int, int]] = []

    @property
    def points(self) -> np.ndarray:
        if len(self._points) > 1:
            self._points = [np.vstack(self._points)]
        return self._points[0]

    def add(
        self,
        course: np.ndarray,
        radii: tuple[float, float],
        value: int,
        group: str,
        start: int = -1,
        end: int = -1,
    ) -> np.ndarray:
        """Draw a line, from and to the points `start` and `end` if given, and return its points' rows."""
        rows = self._count + np.arange(len(course))
        rows[0], rows[-1] = (rows[0] if start < 0 else start), (rows[-1] if end < 0 else end)
        self._points.append(course)
        self._count += len(course)
        radius = radii[0] + (radii[1] - radii[0]) * np.arange(len(course) - 1) / len(course)
        self._lines.append((rows, radius, value, GROUPS.index(group)))
        return rows

    def wiggle(self, count: int, size_mm: float, waves: int = 4) -> np.ndarray:
        """(count, 3) smooth random offsets that are 0 at both ends."""
        order = np.arange(1, waves + 1)
        sines = np.sin(np.arange(count)[:, None] * (np.pi / (count - 1) * order))
        return (sines * (size_mm / order**0.7)) @ self.rng.normal(size=(waves, 3))

    def wander(
        self, start: np.ndarray, heading: np.ndarray, length_mm: float, bend: float = 0.35
    ) -> np.ndarray:
        """A course that sets out one way, and strays."""
        ways = (
            heading / np.linalg.norm(heading)
            + self.rng.normal(0, bend, (int(length_mm / STEP_MM) + 2, 3)).cumsum(0) / 2
        )
        ways *= STEP_MM / np.linalg.norm(ways, axis=1, keepdims=True)
        ways[0] = start
        return ways.cumsum(axis=0)

    def scene(self) -> Scene:
        rows, radii, values, groups = zip(*self._lines, strict=True)
        steps = np.column_stack(
            [np.concatenate([r[:-1] for r in rows]), np.concatenate([r[1:] for r in rows])]
        )
        line = np.repeat(np.arange(len(rows)), [len(radius) for radius in radii])
        graph = VesselGraph(self.points, steps, np.concatenate(radii))
        return Scene(graph, np.array(values)[line], line, np.array(groups)[line])
