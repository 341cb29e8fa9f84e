"""The traced vessels as a graph of branches."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from angiolift.measure.calibre import Vessel
from angiolift.measure.curves import norms


@dataclass
class Branch:
    """A stretch of centreline between two nodes of the graph, each a junction or a dead end.

    A loop is two branches, with a node at its far side, so that the ends of a branch never coincide.
    """

    nodes: tuple[int, int]
    points_ras_mm: np.ndarray = field(repr=False)
    radius_mm: np.ndarray = field(repr=False)
    rows: np.ndarray = field(repr=False)  # of its points among those of all vessels, one after another
    artery: str = "not cerebral"  # the name of most of its length
    segment: str | None = None  # "M1", "A1" or "P1", where most of it is one

    def __post_init__(self) -> None:
        self.steps_mm = norms(self.points_ras_mm[1:] - self.points_ras_mm[:-1])
        self.length_mm = float(self.steps_mm.sum())
        self.chord_mm = math.dist(self.points_ras_mm[0], self.points_ras_mm[-1])

    def length_mean(self, values: np.ndarray) -> float:
        return float((values[1:] + values[:-1]) @ self.steps_mm / (2 * self.length_mm))

    @property
    def tortuosity(self) -> float:
        """Length over the distance between the ends."""
        return self.length_mm / self.chord_mm


def branches_of(vessels: list[Vessel]) -> list[Branch]:
    """The longest first."""
    numbers: dict[int, int] = {}
    branches, offset = [], 0
    for vessel in vessels:
        course = vessel.course
        nodes = [numbers.setdefault(node, len(numbers)) for node in course.nodes]
        for (first, last), ends in zip(pairwise(course.cuts), pairwise(nodes), strict=True):
            has_start, has_end = first == 0 and course.free[0], last == course.cuts[-1] and course.free[1]
            own = np.arange(first - has_start, last + 1 + has_end).clip(first, last)
            points, radius, rows = course.points[own], vessel.radius[own], offset + own
            if has_start:
                points[0] = vessel.tips[0]
            if has_end:
                points[-1] = vessel.tips[1]
            if ends[0] != ends[1]:
                branches.append(Branch(ends, points, radius, rows))
                continue
            far = int(norms(points - points[0]).argmax())
            node = numbers[-1 - len(numbers)] = len(numbers)  # under a key that no skeleton node has
            for part, half in (((ends[0], node), slice(far + 1)), ((node, ends[1]), slice(far, None))):
                branches.append(Branch(part, points[half], radius[half], rows[half]))
        offset += len(course.points)
    return sorted((b for b in branches if b.chord_mm > 0), key=lambda branch: -branch.length_mm)
