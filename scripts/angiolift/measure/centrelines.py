"""From the skeleton to smooth branches, joined through their junctions into vessels."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from statistics import median

import numpy as np

from angiolift.measure.curves import arc_length, norms, resample, smooth, unit
from angiolift.measure.skeleton import Chain, Skeleton

_EIGHTHS = np.linspace(0, 1, 9)[:, None]


@dataclass
class Course:
    """The way one vessel takes: at each junction, the two widest branches continue each other."""

    points: np.ndarray  # (n, 3)
    cuts: list[int]  # the points where its branches begin and end
    nodes: list[int]  # the skeleton's node at each cut
    free: tuple[bool, bool]  # whether its start and its end are dead ends
    piece: int


@dataclass
class _Branch:
    points: np.ndarray
    ends: tuple[int, int]
    calibre: float

    def leaving(self, node: int) -> np.ndarray:
        return self.points if node == self.ends[0] else self.points[::-1]

    def heading(self, node: int) -> np.ndarray:
        points = self.leaving(node)
        return unit(points[min(len(points) - 1, 8)] - points[0])


def trace_courses(skeleton: Skeleton) -> list[Course]:
    """Dead ends stop short of the wall, where the wave's last fronts were too ragged to trust."""
    chains = [chain for chain in skeleton.chains if not _is_speck(skeleton, chain)]
    leaving = defaultdict(list)
    for chain in chains:
        leaving[chain[0]].append(chain)
        leaving[chain[-1]].append(chain[::-1])
    junctions = {node: _place_junction(skeleton, out) for node, out in leaving.items() if len(out) > 1}
    branches = [_smooth_branch(skeleton, chain, junctions) for chain in chains]
    branches = [branch for branch in branches if abs(branch.points - branch.points[0]).max() > 1e-6]
    return [
        Course(
            points,
            cuts,
            nodes,
            (nodes[0] not in junctions, nodes[-1] not in junctions),
            skeleton.piece[nodes[0]],
        )
        for points, cuts, nodes in _join(branches)
    ]


def _is_speck(skeleton: Skeleton, chain: Chain) -> bool:
    alone = skeleton.graph.degree[chain[0]] == skeleton.graph.degree[chain[-1]] == 1
    return alone and skeleton.length(chain) < max(3 * skeleton.depth[chain].max(), 1.5 * skeleton.lumen.step)


def _place_junction(skeleton: Skeleton, chains: list[Chain]) -> np.ndarray:
    """Where the branches' axes meet. The wave itself splits later, at the crotch between them."""
    centre, depth = skeleton.centre[chains[0][0]], skeleton.depth[chains[0][0]]
    system, target = 0.01 * depth**3 * np.eye(3), np.zeros(3)
    for chain in chains:
        offsets = skeleton.centre[chain] - centre
        along = arc_length(offsets)
        near = (along > 1.5 * depth) & (along < 4.5 * depth + 2 * skeleton.lumen.step)
        if near.sum() > 1:
            axis = offsets[near]
            direction = unit(axis[-1] - axis[0])
            across = median(skeleton.depth[chain][near].tolist()) ** 3 * (
                np.eye(3) - np.outer(direction, direction)
            )
            system += across
            target += across @ axis.mean(axis=0)
    shift = np.linalg.solve(system, target)
    # Bent branches can point anywhere: go only as far as the lumen stays wide.
    way = centre + _EIGHTHS * shift * min(1, 3 * depth / (np.linalg.norm(shift) + 1e-9))
    wide = skeleton.lumen.depth_at(way)
    return way[np.logical_and.accumulate(wide >= 0.8 * wide[0]).sum() - 1]


def _smooth_branch(skeleton: Skeleton, chain: Chain, junctions: dict[int, np.ndarray]) -> _Branch:
    points, depth = skeleton.centre[chain], skeleton.depth[chain]
    count = len(chain)
    head = _untrusted(skeleton, chain, junctions.get(chain[0]))
    tail = _untrusted(skeleton, chain[::-1], junctions.get(chain[-1]))
    first = [junctions[chain[0]]] if chain[0] in junctions else []
    last = [junctions[chain[-1]]] if chain[-1] in junctions else []
    # In a stub, a dead end keeps its point, however far the junction reaches.
    head = head if last else min(head, count - 1 - tail)
    tail = tail if first else min(tail, count - 1 - head)
    calibre = median((depth[1:-1] if count > 2 else depth).tolist())
    step = skeleton.lumen.spacing.min()
    line = resample(np.array([*first, *points[head : count - tail], *last]), step)
    return _Branch(
        smooth(line, max(1.3 * skeleton.lumen.step, 0.8 * calibre) / step), (chain[0], chain[-1]), calibre
    )


def _untrusted(skeleton: Skeleton, chain: Chain, junction: np.ndarray | None) -> int:
    """How many of the first cross-sections are cut by the vessel's end, or shared with other branches."""
    points, depth = skeleton.centre[chain], skeleton.depth[chain[0]]
    along = arc_length(points)
    if junction is None:
        return min(
            int(np.flatnonzero(along < 1.5 * skeleton.surround[chain])[-1]) + 1, (len(points) - 1) // 3
        )
    inside = norms(points - junction) < 1.5 * depth
    return int(np.flatnonzero((inside & (along < 5 * depth)) | (along < depth))[-1]) + 1


def _join(branches: list[_Branch]) -> list[tuple[np.ndarray, list[int], list[int]]]:
    """The points, cuts and nodes of each run of branches that continue each other."""
    meeting = defaultdict(list)
    for index, branch in enumerate(branches):
        if branch.ends[0] != branch.ends[1]:
            for node in branch.ends:
                meeting[node].append(index)
    onward = {}
    for node, indices in meeting.items():
        if len(indices) > 1:
            one, other = max(
                combinations(indices, 2), key=lambda pair: _continuity(node, *(branches[i] for i in pair))
            )
            onward[node, one], onward[node, other] = other, one

    starts = [(node, index) for index, branch in enumerate(branches) for node in branch.ends]
    runs, used = [], set()
    for node, index in sorted(starts, key=lambda start: start in onward):  # closed circuits come last
        lines: list[np.ndarray] = []
        cuts, nodes = [0], [node]
        while index >= 0 and index not in used:
            used.add(index)
            branch = branches[index]
            lines.append(branch.leaving(node)[1 if lines else 0 :])
            node = sum(branch.ends) - node
            cuts.append(cuts[-1] + len(branch.points) - 1)
            nodes.append(node)
            index = onward.get((node, index), -1)
        if lines:
            runs.append((np.vstack(lines), cuts, nodes))
    return runs


def _continuity(node: int, one: _Branch, other: _Branch) -> float:
    straightness = -float(one.heading(node) @ other.heading(node))
    return min(one.calibre, other.calibre) * (2 + straightness)
