"""A smooth, watertight surface about a set of voxels, which keeps even thin vessels at their width."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from nibabel.affines import apply_affine
from scipy.sparse import coo_array, csr_array, diags_array, eye_array
from scipy.sparse.csgraph import connected_components
from skimage.measure import marching_cubes

from angiolift.measure.curves import norms, unit

_BLOCK = 24
_LEVEL = 0.2  # Under a quarter, so that voxels which touch at a corner are joined, as in the measures.
_ROUNDS = 8
_SPREAD = 12  # How many averages make a patch.
_SAG = 0.2  # Flat faces lie inside a curved wall. It moves out by this share of one average's shrinking.
_FURTHEST_VOXELS = 0.5
_SPECK_MM3 = 10
_SPECK_SHARE = 0.01  # Of the largest body.


@dataclass(frozen=True)
class Mesh:
    """(N, 3) points, and (M, 3) rows of them that run anticlockwise as seen from outside."""

    points: np.ndarray
    faces: np.ndarray

    def links(self) -> csr_array:
        """(N, N) ones between the points that share an edge."""
        ends = self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel()
        return coo_array((np.ones(self.faces.size), ends), shape=(len(self.points),) * 2).tocsr()

    def face_normals(self) -> np.ndarray:
        """Each as long as twice its face's area."""
        first, second, third = self.points[self.faces.T]
        return np.cross(second - first, third - first)

    def normals(self) -> np.ndarray:
        """At each point."""
        around = self.face_normals().repeat(3, axis=0).T
        return unit(np.column_stack([np.bincount(self.faces.ravel(), a, len(self.points)) for a in around]))

    def moved(self, affine: np.ndarray) -> Mesh:
        is_mirror = np.linalg.det(affine) < 0  # which would turn the faces inside out
        return Mesh(apply_affine(affine, self.points), self.faces[:, ::-1] if is_mirror else self.faces)

    def with_faces(self, faces: np.ndarray) -> Mesh:
        used, rows = np.unique(faces, return_inverse=True)
        return Mesh(self.points[used], rows.reshape(-1, 3))


def smooth_surface(indices: np.ndarray, affine: np.ndarray) -> Mesh:
    """The surface in millimetres about the (N, 3) voxels, without specks and small hollows."""
    if not len(indices):
        return Mesh(np.empty((0, 3)), np.empty((0, 3), int))
    return _smoothed(_without_specks(_stepped(indices), abs(np.linalg.det(affine)))).moved(affine)


def _stepped(indices: np.ndarray) -> Mesh:
    """Marching cubes, in voxel indices, on only those blocks of the volume that hold a vessel."""
    block, within = np.divmod(indices + 1, _BLOCK)
    # Blocks overlap by one voxel, so that their surfaces meet.
    copies = [
        (back, (within[:, np.flatnonzero(back)] == 0).all(axis=1)) for back in product((0, 1), repeat=3)
    ]
    within = np.vstack([within[rows] + _BLOCK * np.array(back) for back, rows in copies])
    block = np.vstack([block[rows] - back for back, rows in copies])
    order = np.lexsort(block.T)
    starts = np.flatnonzero(np.diff(block[order], axis=0).any(axis=1)) + 1
    triangles = []
    for rows in np.split(order, starts):
        if len(rows) < (_BLOCK + 1) ** 3:
            cube = np.zeros((_BLOCK + 1,) * 3, np.float32)
            cube[tuple(within[rows].T)] = 1
            points, faces, *_ = marching_cubes(cube, _LEVEL, gradient_direction="ascent")
            # Whatever the level, the wall lies halfway between a voxel and the next.
            halves = np.floor(points + 1e-3) + np.ceil(points - 1e-3)
            triangles.append((halves.astype(np.int32) + 2 * _BLOCK * block[rows[0]])[faces.ravel()])
    corners = np.vstack(triangles)
    shape = corners.max(axis=0) + 1
    keys, faces = np.unique(np.ravel_multi_index(corners.T, shape), return_inverse=True)
    return Mesh(np.column_stack(np.unravel_index(keys, shape)) / 2 - 1, faces.reshape(-1, 3))


def _without_specks(mesh: Mesh, voxel_mm3: float) -> Mesh:
    body = connected_components(mesh.links(), directed=False)[1][mesh.faces[:, 0]]
    cones = np.vecdot(mesh.points[mesh.faces[:, 0]], mesh.face_normals()) / 6
    volumes = np.abs(np.bincount(body, cones)) * voxel_mm3
    return mesh.with_faces(mesh.faces[volumes[body] >= min(_SPECK_MM3, _SPECK_SHARE * volumes.max())])


def _smoothed(mesh: Mesh) -> Mesh:
    """Averaging a point with its neighbours removes the steps, and shrinks a tube. So after each average,
    the wall moves back out by as much as the patch around it has sunk."""
    links = mesh.links()
    average = diags_array(0.75 / links.sum(axis=1)) @ links + 0.25 * eye_array(len(mesh.points))
    points = mesh.points
    for _ in range(_ROUNDS):
        before, points = points, average @ points
        normals = Mesh(points, mesh.faces).normals()
        sunk = np.vecdot(mesh.points - points + _SAG * (before - points), normals)
        for _ in range(_SPREAD):
            sunk = average @ sunk
        moved = points + sunk[:, None] * normals - mesh.points
        points = mesh.points + moved / np.maximum(norms(moved) / _FURTHEST_VOXELS, 1)[:, None]
    return Mesh(points, mesh.faces)
