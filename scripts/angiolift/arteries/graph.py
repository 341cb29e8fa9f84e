"""Centrelines as one graph of short steps, and the sections of it that the network names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components


@dataclass
class VesselGraph:
    """The steps of a branch follow each other, each starting at the point where the last one ended."""

    points: np.ndarray  # (P, 3) in mm
    steps: np.ndarray  # (S, 2) rows of `points`
    radius: np.ndarray  # (S,)

    @cached_property
    def length(self) -> np.ndarray:
        way = self.points[self.steps[:, 1]] - self.points[self.steps[:, 0]]
        return np.sqrt(np.vecdot(way, way)) + 1e-6

    @cached_property
    def middle(self) -> np.ndarray:
        return (self.points[self.steps[:, 0]] + self.points[self.steps[:, 1]]) / 2

    @cached_property
    def degree(self) -> np.ndarray:
        return np.bincount(self.steps.ravel(), minlength=len(self.points))

    @cached_property
    def branch(self) -> np.ndarray:
        """Each step's branch, counted from 0."""
        start, end = self.steps.T
        return np.append(0, np.cumsum((start[1:] != end[:-1]) | (self.degree[start[1:]] != 2)))

    @cached_property
    def piece(self) -> np.ndarray:
        """Each step's connected piece."""
        return connected_parts(self.steps, len(self.points))


def adjacency(edges: np.ndarray, weights: np.ndarray, count: int) -> csr_array:
    return coo_array((weights, tuple(edges.T)), shape=(count, count)).tocsr()


def connected_parts(edges: np.ndarray, count: int) -> np.ndarray:
    """A number for each edge, the same for those that hang together."""
    return connected_components(adjacency(edges, np.ones(len(edges)), count), directed=False)[1][edges[:, 0]]


class Sections:
    """A graph's branches, each cut evenly into stretches of about the length wanted there.

    Attributes:
        of_step: (S,) the section that each step lies in.
        ends: (N, 2) rows of the graph's points.
        central: (N,) the step half way along.
    """

    def __init__(self, graph: VesselGraph, wanted_mm: np.ndarray | float) -> None:
        share, branch = graph.length / wanted_mm, graph.branch
        total = np.bincount(branch, share)
        along = np.cumsum(share) - share / 2 - (np.cumsum(total) - total)[branch]
        cut = (along * (np.maximum(total.round(), 1) / total)[branch]).astype(int)
        begins = np.append(True, (branch[1:] != branch[:-1]) | (cut[1:] != cut[:-1]))
        first = np.flatnonzero(begins)
        last = np.append(first[1:], len(branch)) - 1

        self.graph = graph
        self.of_step = np.cumsum(begins) - 1
        self.ends = np.column_stack([graph.steps[first, 0], graph.steps[last, 1]])
        self.central = (first + last) // 2
        self.length = np.bincount(self.of_step, graph.length)
        self.radius = self.mean(graph.radius)
        self.middle = np.column_stack([self.mean(axis) for axis in graph.middle.T])

    def mean(self, of_steps: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_step, self.graph.length * of_steps) / self.length
