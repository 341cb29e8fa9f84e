"""The arteries as they would be without their bulges: tubes along the ridges of the lumen.

The skeleton runs through the middle of each cross-section, so a sac pulls it aside, and it cuts across where
a vessel touches itself. A ridge follows the largest balls that fit, and does neither.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial import KDTree

from angiolift.measure.curves import norms, peaks, unit
from angiolift.measure.lumen import Lumen
from angiolift.measure.routes import Routes

_SLENDER_RADII = 6  # a dead end is a vessel if it is this many of its own radii long, and a sac if shorter
_SWOLLEN = 1.15  # the depth of an even tube wavers by less
_PLAINLY_SWOLLEN = 1.35  # more than at any fork
_DAUGHTER = 0.6  # the least share of a trunk's width that its wider daughter has
_LEAST_SWELLING_MM = 1.2  # in radius
_OUTLET = 0.4  # a branch this share of a trunk's width can be where the trunk goes on


@dataclass
class Tubes:
    """Balls that together fill the normal vessels."""

    rows: np.ndarray  # the lumen's voxel at each centre
    radius: np.ndarray


def normal_tubes(lumen: Lumen, voxels: KDTree, least_depth: float) -> Tubes:
    """Of the pieces that are at least this deep somewhere. `voxels` holds the lumen's points."""
    deepest = _best_of_each(lumen.piece, lumen.depth)
    routes = Routes(lumen, lumen.depth, deepest[lumen.depth[deepest] >= least_depth])
    ridges = _ridges(lumen, routes)
    if not ridges:
        return _joined([])
    # The deepest voxel may be in a sac. Start again from a trunk: where the lumen stays widest for longest.
    rows = np.concatenate(ridges)
    kept_up = np.concatenate([_kept_up(routes.along[ridge], lumen.depth[ridge]) for ridge in ridges])
    roots = rows[_best_of_each(lumen.piece[rows], kept_up)]
    lines = _tubes_along(lumen, Routes(lumen, lumen.depth, roots))
    # A wide sac draws the ridge into itself. Where depth beyond the normal earns nothing, it does not.
    if (cap := _normal_within_swellings(lumen, voxels, _joined(lines))).any():
        width = np.where(cap, np.minimum(lumen.depth, cap), lumen.depth)
        lines = _tubes_along(lumen, Routes(lumen, width, roots))
    return _joined(lines + [bend for line in lines for bend in _bends_past_swellings(lumen, voxels, line)])


def _normal_within_swellings(lumen: Lumen, voxels: KDTree, tubes: Tubes) -> np.ndarray:
    """For each voxel of a ball that is wider than every tube near it, the radius of its tube. Elsewhere 0."""
    centres, depth = lumen.points[tubes.rows], lumen.depth[tubes.rows]
    tree, cap = KDTree(centres), np.zeros(len(lumen.points))
    for index in np.flatnonzero(depth > _SWOLLEN * tubes.radius):
        if depth[index] > _SWOLLEN * tubes.radius[tree.query_ball_point(centres[index], depth[index])].max():
            ball = voxels.query_ball_point(centres[index], depth[index])
            cap[ball] = np.maximum(cap[ball], tubes.radius[index])
    return cap


def _joined(lines: list[Tubes]) -> Tubes:
    rows = np.concatenate([np.empty(0, int), *(line.rows for line in lines)])
    radius = np.concatenate([[], *(line.radius for line in lines)])
    return Tubes(rows[radius > 0], radius[radius > 0])


def _best_of_each(group: np.ndarray, score: np.ndarray) -> np.ndarray:
    order = np.lexsort((-score, group))
    return order[np.unique(group[order], return_index=True)[1]]


def _kept_up(along: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """High where the ridge stays deep for up to 8 radii either way, and not in a swelling or near an end."""
    apart = np.arange(1, 9)[:, None] * depth
    before, after = (np.interp(along + way * apart, along, depth, 0, 0) for way in (-1, 1))
    return np.minimum.accumulate(np.minimum(before, after)).sum(axis=0) - depth


def _ridges(lumen: Lumen, routes: Routes) -> list[np.ndarray]:
    """The voxels along each vessel, from where it leaves another."""
    along = routes.along
    by_distance = np.argsort(along)
    tip = by_distance[routes.most_beyond(np.argsort(by_distance))]  # the farthest voxel beyond each
    slender = _slender(lumen, routes, tip)
    rows = by_distance[np.isin(tip[by_distance], tip[slender])]
    if not len(rows):
        return []
    rows = rows[np.argsort(tip[rows], kind="stable")]
    ridges = np.split(rows, np.flatnonzero(np.diff(tip[rows])) + 1)
    # The farthest end can be the dome of a sac at a fork. The vessel then goes on in the other branch.
    outlet = np.zeros(len(along))
    for ridge in ridges:
        first = ridge[along[ridge] < along[ridge[0]] + _SLENDER_RADII * lumen.depth[ridge[0]]]
        fork = routes.parent[ridge[0]]
        outlet[fork] = max(outlet[fork], _median(lumen.depth[first]))
    for index, ridge in enumerate(ridges):
        last = np.flatnonzero(slender[ridge])[-1]
        forks = np.flatnonzero(outlet[ridge[last:]] > _OUTLET * lumen.depth[ridge[last]])
        if len(forks):
            ridges[index] = ridge[: last + forks[-1] + 1]
    return ridges


def _slender(lumen: Lumen, routes: Routes, tip: np.ndarray) -> np.ndarray:
    """The voxels beyond which the lumen is too long, for its width, to be a sac."""
    widest = routes.most_beyond(lumen.depth)
    # Arteries do not widen as they go, so what lies beyond a neck must be longer to pass for one.
    radii = (routes.along[tip] - routes.along) / (widest * np.clip(widest / lumen.depth, 1, 1.6))
    # What leaves the scan is longer than it looks. So is either half of a short trunk with a root in it.
    first = (routes.along > 0) & (routes.along[routes.parent] == 0)
    ways = np.bincount(routes.parent[first & (radii >= _SLENDER_RADII)], minlength=len(tip))
    is_cut = lumen.at_edge[tip] | (first & (ways[routes.parent] < 2))
    return radii >= np.where(is_cut, _SLENDER_RADII / 2, _SLENDER_RADII)


def _tubes_along(lumen: Lumen, routes: Routes) -> list[Tubes]:
    return [Tubes(ridge, _normal_radius(lumen, routes, ridge)) for ridge in _ridges(lumen, routes)]


def _bends_past_swellings(lumen: Lumen, voxels: KDTree, line: Tubes) -> Iterator[Tubes]:
    """A ridge cuts through a sac that fills a bend. The vessel keeps on as it was heading, in an arc."""
    swollen = lumen.depth[line.rows] > line.radius
    for first, last in np.flatnonzero(np.diff(swollen, prepend=False, append=False)).reshape(-1, 2):
        radius = line.radius[first]
        count = int(radius / lumen.voxel_width) + 2
        if first < 2 * count or last + 2 * count >= len(line.rows):
            continue
        before, start, end, after = lumen.points[
            line.rows[[first - 2 * count, first - count, last + count, last + 2 * count]]
        ]
        headings = unit(np.array([start - before, after - end]))
        turn = np.arccos(np.clip(headings[0] @ headings[1], -1, 1))
        speed = norms(end - start) / np.cos(turn / 4) ** 2  # at which the spline is nearly a circle's arc
        arc = CubicHermiteSpline([0, 1], [start, end], speed * headings)
        rows = voxels.query(arc(np.linspace(0, 1, int(speed / lumen.voxel_width) + 2)))[1]
        yield Tubes(rows, np.minimum(lumen.depth[rows], radius))


def _normal_radius(lumen: Lumen, routes: Routes, ridge: np.ndarray) -> np.ndarray:
    """The depth along one ridge, with each swelling cut down to the calibre beside it."""
    along, depth = routes.along[ridge], lumen.depth[ridge]
    at_root = depth[0] if routes.along[routes.parent[ridge[0]]] == 0 else 0  # a root is in a normal trunk
    radius = depth.copy()
    for peak in sorted(peaks(depth), key=lambda peak: -depth[peak]):
        if radius[peak] < depth[peak] or depth[peak] < max(1.5 * lumen.voxel_width, _LEAST_SWELLING_MM):
            continue
        away = (along - along[peak]) / depth[peak]
        # The longer reach sees past a narrowing, beside which a normal vessel would look wide.
        before, after = (
            max(_median(depth[(way * away > 1.5) & (way * away < far)]) for far in (5, 10)) for way in (-1, 1)
        )
        normal = max(before or at_root, after, depth.min())
        if depth[peak] > _SWOLLEN * normal:
            narrow = np.flatnonzero(np.pad(depth <= normal, 1, constant_values=True)) - 1
            end = np.searchsorted(narrow, peak)
            # What leaves a swelling bounds the vessel within it: a twig on a dome is no way on for a trunk.
            run = slice(narrow[end - 1] + 1, narrow[end])
            bound = after if depth[peak] > _PLAINLY_SWOLLEN * normal else after / _DAUGHTER
            radius[run] = np.minimum(radius[run], min(normal, bound))
    # A branch that starts in something far wider has not yet begun.
    radius[np.logical_and.accumulate(depth > _SWOLLEN * radius) & (depth > 2 * radius)] = 0
    return radius


def _median(values: np.ndarray) -> float:
    """0 of nothing, and many times faster than NumPy's on a few values."""
    return float(np.sort(values)[len(values) // 2]) if len(values) else 0.0
