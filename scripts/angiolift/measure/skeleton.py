"""The skeleton: which way the vessels run and where they meet.

A wave spreads through the lumen from the deepest voxel of each piece. Each connected part of a wave front
is one cross-section, and the skeleton joins their centres (a Reeb graph). Unlike voxel thinning, it works
in millimetres, finds centres between voxels, cannot erase a tube, and never visits the background.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

from angiolift.errors import InputError
from angiolift.measure.lumen import Lumen

# A whole head with its scalp has about 3,000 branches before pruning, and 300 loops.
MAX_BRANCHES = 50_000
MAX_LOOPS = 5_000

Chain = list[int]  # cross-sections from one end or junction to the next


class Skeleton:
    """A graph of cross-sections, with spurs pruned.

    Attributes:
        chains: the runs of cross-sections between ends and junctions.
        centre: (M, 3) the centre of each cross-section.
        depth: (M,) the depth of its centre or of its deepest voxel, whichever is greater.
        surround: (M,) the radius of the widest vessel that it lies in.
        piece: (M,) the piece of the lumen that it lies in.
    """

    def __init__(self, lumen: Lumen) -> None:
        self.lumen = lumen
        section = _cross_sections(lumen)
        sizes = np.bincount(section)
        edges = _edges(lumen, section)
        _refuse_a_tangle(edges, loops=len(edges) - len(sizes) + int(lumen.piece.max()) + 1)
        self.centre = np.column_stack([np.bincount(section, axis) / sizes for axis in lumen.points.T])
        self.depth = lumen.depth_at(self.centre)
        np.maximum.at(self.depth, section, lumen.depth)
        self.surround = _widest_around(self.centre, self.depth)
        self.piece = np.zeros(len(sizes), dtype=int)
        self.piece[section] = lumen.piece

        self.graph = nx.Graph(edges.tolist())
        self.chains = list(self._walk())
        while self._prune_spurs() or self._open_small_loops() or self._merge_close_junctions():
            self.chains = list(self._walk())

    def length(self, chain: Chain) -> float:
        points = self.centre.take(chain, axis=0).tolist()  # most chains are too short for NumPy to pay
        return sum(map(math.dist, points[:-1], points[1:], strict=True))

    def _walk(self) -> Iterator[Chain]:
        neighbours = {node: list(others) for node, others in self.graph.adjacency()}
        inner = {node for node, others in neighbours.items() if len(others) == 2}
        arrivals: set[tuple[int, int]] = set()
        # Ends and junctions first: what is left after them is a ring that has neither.
        for start in sorted(neighbours, key=inner.__contains__):
            if len(neighbours[start]) == 2 and start not in inner:
                continue
            inner.discard(start)
            for node in neighbours[start]:
                if (start, node) in arrivals:
                    continue
                chain = [start, node]
                while node in inner:
                    inner.remove(node)
                    node = sum(neighbours[node]) - chain[-2]
                    chain.append(node)
                arrivals.add((node, chain[-2]))
                yield chain

    def _prune_spurs(self) -> bool:
        """Drop dead ends that are bumps or sacs on a wall. Their voxels then count for that wall."""
        degree = self.graph.degree
        ends = [chain[::-1] if degree[chain[0]] == 1 else chain for chain in self.chains]
        ends = [chain for chain in ends if degree[chain[-1]] == 1 and degree[chain[0]] > 2]
        pruned = False
        for length, chain in sorted((self.length(chain), chain) for chain in ends):
            wall, own = self.surround[chain[0]], self.depth[chain[1:]].max()
            if length >= wall + max(3 * own, 1.5 * self.lumen.step) or degree[chain[0]] < 3:
                continue
            cut_short = length > 2 * wall and self.lumen.distance_to_edge(self.centre[chain[-1]]) < own
            if not cut_short:
                self.graph.remove_nodes_from(chain[1:])
                pruned = True
        return pruned

    def _open_small_loops(self) -> bool:
        """A pinhole through a vessel splits it for a moment. Keep the wider way round."""
        ways: dict[frozenset[int], list[Chain]] = {}
        for chain in self.chains:
            ways.setdefault(frozenset((chain[0], chain[-1])), []).append(chain)
        opened = False
        for ends, chains in ways.items():
            if len(chains) < len(ends):
                continue
            chains = [c for c in chains if self.length(c) < 4 * self.depth[c].max() + 2 * self.lumen.step]
            chains.sort(key=lambda chain: self.depth[chain].mean(), reverse=True)
            for chain in chains[len(ends) - 1 :]:
                self.graph.remove_edges_from(pairwise(chain))
                opened = True
        return opened

    def _merge_close_junctions(self) -> bool:
        """Two junctions less than a vessel's width apart are one, as where vessels cross."""
        moved: set[int] = set()
        for chain in self.chains:
            kept, gone = chain[0], chain[-1]
            if kept == gone or moved & {kept, gone} or min(len(self.graph[kept]), len(self.graph[gone])) < 3:
                continue
            if self.length(chain) < 1.5 * self.depth[chain].max():
                self.centre[kept], self.depth[kept] = self.centre[chain].mean(axis=0), self.depth[chain].max()
                others = [node for node in self.graph[gone] if node not in chain]
                self.graph.remove_nodes_from(chain[1:])
                self.graph.add_edges_from((kept, node) for node in others)
                moved.update([*chain, *others])
        return bool(moved)


def _edges(lumen: Lumen, section: np.ndarray) -> np.ndarray:
    """(E, 2) the cross-sections that touch, each pair once."""
    first, second = section[lumen.links.row], section[lumen.links.col]
    between = first != second
    low, high = np.sort([first[between], second[between]], axis=0).astype(np.int64)
    return np.column_stack(np.divmod(np.unique(low * len(section) + high), len(section)))


def _refuse_a_tangle(edges: np.ndarray, loops: int) -> None:
    degree = np.bincount(edges.ravel())
    branches = degree[degree != 2].sum() // 2
    for count, limit, what in (loops, MAX_LOOPS, "loops"), (branches, MAX_BRANCHES, "branches"):
        if count > limit:
            raise InputError(
                f"the mask has {count:,} {what}, and the limit is {limit:,}: it looks like noise. "
                "Give a mask of vessels, as `angiolift segment` writes, or crop it."
            )


def _widest_around(centre: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """A front breaks into shallow scraps at the far wall of a wide vessel. They are still part of it."""
    inside = KDTree(centre).query_ball_point(centre, 1.5 * depth, return_sorted=False)
    widest = depth.copy()
    np.maximum.at(widest, np.concatenate(inside), np.repeat(depth, [len(nodes) for nodes in inside]))
    return widest


def _cross_sections(lumen: Lumen) -> np.ndarray:
    """Number each voxel by the connected part of the wave front that it lies in."""
    deepest_first = np.argsort(-lumen.depth, kind="stable")
    sources = deepest_first[np.unique(lumen.piece[deepest_first], return_index=True)[1]]
    distance = lumen.nearest_of(sources)[0]
    # Fronts are thicker than the longest link, so that none is skipped and none falls apart.
    return lumen.parts((distance / (1.001 * lumen.step)).astype(np.int32))
