"""The radius along each vessel, from the volume that it holds per millimetre.

Counting voxels is accurate to a small part of one, where the distance to the wall jumps by whole voxels.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.spatial import KDTree

from angiolift.measure.centrelines import Course
from angiolift.measure.curves import arc_length, sphere, unit
from angiolift.measure.lumen import Lumen

_APART = 1e5  # mm: as an extra coordinate, keeps a nearest-point search within one group
_END_POINTS = 12  # enough to even out the beat of the grid in an end's radius
_DIRECTIONS = sphere(1500)


@dataclass
class Vessel:
    """A course and its calibre. Arrays have one row for each point."""

    course: Course
    along: np.ndarray  # distance from the first point
    radius: np.ndarray  # of a circle with the cross-section's area
    tube_radius: np.ndarray  # the same, but 0 where it is a sheet or a tangle and so no reference
    depth: np.ndarray  # of the cross-section's deepest voxel
    tips: tuple[np.ndarray, np.ndarray]  # where it really starts and ends, beyond the points of a dead end
    voxels: np.ndarray  # the rows of the lumen that it owns
    voxel_point: np.ndarray  # for each of those, its nearest point

    @property
    def width(self) -> np.ndarray:
        """The radius or, where vessels merge and the area says nothing, the largest ball that fits."""
        return np.maximum(self.depth, self.radius)

    def stretch(self, index: int, start: float, end: float) -> slice:
        """The points between two signed distances from the point `index`."""
        low, high = sorted((self.along[index] + start, self.along[index] + end))
        return slice(np.searchsorted(self.along, low), np.searchsorted(self.along, high, side="right"))


def measure_calibre(lumen: Lumen, courses: list[Course]) -> list[Vessel]:
    if not courses:
        return []
    points = np.vstack([course.points for course in courses])
    counts = [len(course.points) for course in courses]
    course_of_point = np.repeat(np.arange(len(courses)), counts)
    piece_of_point = np.array([course.piece for course in courses])[course_of_point]
    depth = lumen.depth_at(points)

    # A voxel belongs to the vessel in whose inscribed balls it lies deepest (power distance), so a twig
    # takes nothing from its trunk. Within that vessel it belongs to the nearest point.
    voxels = np.flatnonzero(np.isin(lumen.piece, piece_of_point))
    lift = np.sqrt((depth.max() - depth) * (depth.max() + depth))  # factored, so never under 0
    balls = KDTree(np.column_stack([points, _APART * piece_of_point, lift]))
    owner = np.full(len(lumen.points), -1)
    ball = _nearest(balls, lumen.points[voxels], _APART * lumen.piece[voxels], 0)
    owner[voxels] = course_of_point[ball]
    in_ball = np.linalg.norm(lumen.points[voxels] - points[ball], axis=1) <= depth[ball]
    owner = _without_islands(lumen, owner, voxels[in_ball])
    point = np.full(len(lumen.points), -1)
    lines = KDTree(np.column_stack([points, _APART * course_of_point]))
    point[voxels] = _nearest(lines, lumen.points[voxels], _APART * owner[voxels])

    shared = course_of_point[_nearest(balls, points, _APART * piece_of_point, 0)] != course_of_point
    shared |= _touches_a_peer(lumen, owner, point, depth, course_of_point)

    voxels = voxels[np.argsort(point[voxels])]
    starts = np.concatenate([[0], np.cumsum(counts)])
    bounds = np.searchsorted(point[voxels], starts)
    vessels = []
    for index, course in enumerate(courses):
        own = voxels[bounds[index] : bounds[index + 1]]
        rows = slice(starts[index], starts[index + 1])
        vessels.append(_vessel(lumen, course, own, point[own] - starts[index], shared[rows]))
    return vessels


def _nearest(tree: KDTree, points: np.ndarray, *extra: np.ndarray | float) -> np.ndarray:
    return tree.query(np.column_stack([points, *(np.broadcast_to(x, len(points)) for x in extra)]))[1]


def _without_islands(lumen: Lumen, owner: np.ndarray, sure: np.ndarray) -> np.ndarray:
    """A sac belongs to the vessel that it hangs on, even where another passes closer to its dome."""
    part = lumen.parts(owner)
    source = lumen.nearest_of(np.flatnonzero(np.isin(part, part[sure])))[1]
    reached = source >= 0
    owner[reached] = owner[source[reached]]
    return owner


def _touches_a_peer(
    lumen: Lumen, owner: np.ndarray, point: np.ndarray, depth: np.ndarray, course_of_point: np.ndarray
) -> np.ndarray:
    """The points whose cross-section touches another vessel that is wide enough to distort it."""
    first, second = lumen.links.row, lumen.links.col
    across = owner[first] != owner[second]
    one, other = point[first[across]], point[second[across]]
    touches = np.zeros(len(depth), dtype=bool)
    touches[one[depth[other] > 0.6 * depth[one]]] = True
    touches[other[depth[one] > 0.6 * depth[other]]] = True
    return touches


def _vessel(
    lumen: Lumen, course: Course, voxels: np.ndarray, point: np.ndarray, shared: np.ndarray
) -> Vessel:
    """`voxels` are those that the course owns, and `point` the nearest point to each."""
    points = course.points
    along = arc_length(points)
    tangent = unit(np.gradient(points, axis=0))
    position = along[point] + np.einsum("ij,ij->i", lumen.points[voxels] - points[point], tangent[point])
    # Blurring by just over half a voxel's extent along the vessel removes the beat of the grid.
    blur = 0.6 * np.linalg.norm(tangent @ lumen.affine[:3, :3], axis=1).max(initial=lumen.spacing.min())
    area = lumen.voxel_volume * _density(position, along, blur)
    radius = np.maximum(np.sqrt(area / np.pi), lumen.spacing.min() / 4)

    # Where it merges with another vessel, the radius is taken from nearby.
    joined = [end for end, free in zip((0, -1), course.free, strict=True) if not free]
    shared[joined] = True
    shared = np.convolve(shared, np.ones(3))[1:-1] > 0
    if not shared.all():
        radius = np.interp(along, along[~shared], radius[~shared])
    else:
        radius[:] = max(radius.max(), lumen.voxel_width / 2)

    depth = np.zeros(len(points))
    np.maximum.at(depth, point, lumen.depth[voxels])
    start, end = points[0], points[-1]
    if course.free[0]:
        start = _tip(lumen, voxels, -position, start, radius[:_END_POINTS].mean())
    if course.free[1]:
        end = _tip(lumen, voxels, position - along[-1], end, radius[-_END_POINTS:].mean())
    # In a round tube, the largest ball that fits has the tube's own radius.
    is_tube = maximum_filter1d(depth, 2 * int(lumen.step / lumen.spacing.min()) + 1) >= 0.8 * radius
    return Vessel(course, along, radius, radius * is_tube, depth, (start, end), voxels, point)


def _density(positions: np.ndarray, along: np.ndarray, blur: float) -> np.ndarray:
    """How many of the positions lie within a millimetre, at each distance along."""
    width = blur / 6
    margin = 4 * blur
    bins = int((along[-1] + 2 * margin) / width) + 1
    index = np.floor((positions + margin) / width).astype(int)
    counts = np.bincount(index[(index >= 0) & (index < bins)], minlength=bins)
    centres = (np.arange(bins) + 0.5) * width - margin
    return np.interp(along, centres, gaussian_filter1d(counts / width, blur / width))


def _tip(lumen: Lumen, voxels: np.ndarray, past: np.ndarray, last: np.ndarray, radius: float) -> np.ndarray:
    """Carry the axis on `past` its last point: to the face of a flat end, or the centre of a round one."""
    beyond = voxels[past > 0]
    if not len(beyond):
        return last
    heading = unit(lumen.points[beyond].mean(axis=0) - last)
    # A layer of voxels that straddles the last point counts in part.
    thickness = np.linalg.norm(heading @ lumen.affine[:3, :3]) or lumen.voxel_width
    volume = lumen.voxel_volume * np.clip(past / thickness + 0.5, 0, 1).sum()
    flat = min(volume / (np.pi * radius**2), past.max() + thickness / 2)
    # A half ball holds as much as a cylinder 2/3 of its radius long, and reaches 1/3 farther. A flat face
    # reaches no farther along its normal, which on a curved vessel is some way off the heading.
    wall = lumen.points[beyond[lumen.depth[beyond] < lumen.step]] - (last + flat * heading)
    normals = _DIRECTIONS[_DIRECTIONS @ heading > 0.8]
    farther = (normals @ wall.T).max(axis=1, initial=-radius).min(initial=radius) + lumen.voxel_width / 5
    roundness = min(max(farther / (radius / 3), 0), 1)
    return last + heading * max(0.0, flat - roundness * 2 * radius / 3)
