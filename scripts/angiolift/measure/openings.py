"""Inlets and outlets for a flow simulation: the surface, cut square to each vessel's end."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order
from scipy.spatial import KDTree

from angiolift.io import Volume
from angiolift.measure.branches import Branch
from angiolift.measure.curves import arc_length, norms, unit
from angiolift.measure.surface import Mesh

_RADII_BACK = (1.5, 2.5, 4, 6, 9)  # Where a cut is tried. Nearer the tip, the vessel has lost its width.
_MOST_OF_BRANCH = 0.75
_WIDEST_RIM = 1.8  # In radii. A wider cut has met a fork or a bend.


@dataclass(frozen=True)
class _Cut:
    centre: np.ndarray
    outward: np.ndarray
    widest: float  # The opening lies this near to the centre,
    reach: float  # and what is cut off, this near.


def cut_ends(mesh: Mesh, branches: Sequence[Branch], sacs: np.ndarray, grid: Volume) -> tuple[Mesh, int, int]:
    """The surface with a flat opening at each dead end, and how many ends were opened and left closed.

    Args:
        sacs: The (N, 3) centres of the aneurysms' voxels. A branch that ends in one is no outlet.
    """
    degree = Counter(node for branch in branches for node in branch.nodes)
    cutter, in_sacs, done = _Cutter(mesh, grid), KDTree(sacs), []
    for branch in branches:
        for node, way in zip(branch.nodes, (1, -1), strict=True):
            points, radii = branch.points_ras_mm[::way], branch.radius_mm[::way]
            if degree[node] > 1 or in_sacs.query(points[0])[0] < cutter.voxel_mm:
                continue
            if cutter.tree.query(points[0])[0] < radii.max() + cutter.voxel_mm:  # A speck has no surface.
                done.append(any(map(cutter.try_cut, _cuts(points, radii, grid))))
    return cutter.opened(), sum(done), len(done) - sum(done)


def _cuts(points: np.ndarray, radii: np.ndarray, grid: Volume) -> Iterator[_Cut]:
    """The places to try: from the tip, which is the first point, inward; and then along the scan's edge."""
    along, voxel = arc_length(points), grid.spacing.max()
    radius = max(float(np.median(radii[along <= 6 * radii.max()])), voxel / 2)
    widest = _WIDEST_RIM * radius + 1.5 * voxel
    for back in np.unique(np.minimum(np.multiply(_RADII_BACK, radius), _MOST_OF_BRANCH * along[-1])):
        places = back + np.array([-1, 0, 1]) * max(radius, voxel)
        outer, centre, inner = np.column_stack([np.interp(places, along, axis) for axis in points.T])
        yield _Cut(centre, unit(outer - inner), widest, back + 2 * widest)
    to_index = np.linalg.inv(grid.affine)
    tip = apply_affine(to_index, points[0])
    for axis, size in enumerate(grid.shape):
        for way, plane in ((-1, 0.5), (1, size - 1.5)):
            if abs(tip[axis] - plane) * grid.spacing[axis] < widest:
                centre = points[0] + (plane - tip[axis]) * grid.affine[:3, axis]
                yield _Cut(centre, way * unit(to_index[axis, :3]), 4 * widest, 5 * widest)


class _Cutter:
    def __init__(self, mesh: Mesh, grid: Volume) -> None:
        self.mesh, self.voxel_mm = mesh, float(grid.spacing.max())
        corners = mesh.faces.ravel(), np.arange(mesh.faces.size) // 3
        self.faces_at = coo_array((np.ones(mesh.faces.size, bool), corners)).tocsr()
        indices = apply_affine(np.linalg.inv(grid.affine), mesh.points)
        # There the scan's edge has taken part of the vessel's cross-section.
        self.is_at_edge = (np.minimum(indices, np.subtract(grid.shape, 1) - indices) < -0.25).any(axis=1)
        self.links, self.tree = mesh.links(), KDTree(mesh.points, balanced_tree=False)
        self.height = np.zeros(len(mesh.points))  # Over a cut's plane, for its cap and the ring below it.

    def try_cut(self, cut: _Cut) -> bool:
        """Mark the cap beyond the plane, if it is a plain one that joins nothing else."""
        near = np.array(self.tree.query_ball_point(cut.centre, cut.reach), int)
        offsets = self.mesh.points[near] - cut.centre
        is_beyond = offsets @ cut.outward > 0
        if not is_beyond.any():
            return False
        beyond, start = near[is_beyond], norms(offsets[is_beyond]).argmin()
        cap = beyond[breadth_first_order(self.links[beyond][:, beyond], start, return_predecessors=False)]
        around = self.mesh.faces[np.unique(self.faces_at[cap].indices)]
        touched = np.unique(around)
        below = np.setdiff1d(touched, cap)
        rim = self.mesh.points[below] - cut.centre
        # Euler's formula: a cap with no rim, a second rim or a handle is no disc.
        is_disc = len(cap) - self.links[cap][:, cap].nnz // 2 + np.isin(around, cap).all(axis=1).sum() == 1
        if (
            not is_disc
            or (rim @ cut.outward > 0).any()
            or norms(rim).max() > cut.widest
            or self.is_at_edge[below].any()
            or self.height[touched].any()
        ):
            return False
        height = (self.mesh.points[touched] - cut.centre) @ cut.outward
        least = 0.01 * self.voxel_mm  # So that no new point falls on an old one.
        self.height[touched] = np.where(height > 0, height.clip(min=least), height.clip(max=-least))
        return True

    def opened(self) -> Mesh:
        """Without the caps. Faces that cross a plane are clipped to it."""
        points, faces = self.mesh.points, self.mesh.faces
        gone = self.height[faces] > 0
        count = gone.sum(axis=1)
        crossing = count % 3 > 0
        # Turn each so that its first corner is the one that is alone on its side.
        alone = (gone == (count == 1)[:, None])[crossing].argmax(axis=1)
        first, second, third = np.take_along_axis(faces[crossing], (alone[:, None] + [0, 1, 2]) % 3, 1).T
        pairs = np.sort(np.column_stack([np.tile(first, 2), np.concatenate([second, third])]), axis=1)
        edges, rows = np.unique(pairs, axis=0, return_inverse=True)
        start, end = edges.T
        share = self.height[start] / (self.height[start] - self.height[end])
        new = points[start] + share[:, None] * (points[end] - points[start])
        to_second, to_third = len(points) + rows.reshape(2, -1)
        stays = self.height[first] < 0
        kept = [
            faces[count == 0],
            np.column_stack([first, to_second, to_third])[stays],
            np.column_stack([to_second, second, third])[~stays],
            np.column_stack([to_second, third, to_third])[~stays],
        ]
        return Mesh(np.vstack([points, new]), faces).with_faces(np.vstack(kept))
