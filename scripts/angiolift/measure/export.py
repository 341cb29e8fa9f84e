"""Measures as files: JSON, and a surface, centrelines and markups that 3D Slicer opens in place.

Slicer, like DICOM, counts in LPS. Each file says so in the way that Slicer reads.
"""

import json
from itertools import product
from pathlib import Path

import numpy as np
from nibabel import Nifti1Image
from nibabel.affines import apply_affine
from skimage.measure import marching_cubes

from angiolift.files import atomic_path
from angiolift.io import affine_mm
from angiolift.io.image import LPS_TO_RAS as RAS_TO_LPS
from angiolift.measure.curves import unit
from angiolift.measure.measures import Measures, vessel_indices

_HEADER = "angiolift output. SPACE=LPS"
_MARKUPS_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])
_BLOCK = 24


def save_measures(measures: Measures, path: Path) -> None:
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(measures.to_json(), allow_nan=False))


def save_surface(mask: Nifti1Image, path: Path) -> None:
    """The mask's closed surface as binary STL. It is not smoothed, which would shrink thin vessels."""
    affine = RAS_TO_LPS @ affine_mm(mask)
    corners = apply_affine(affine, _surface(vessel_indices(mask)))
    if np.linalg.det(affine) < 0:  # a mirror turns triangles inside out
        corners = corners[:, ::-1]
    triangles = np.zeros(len(corners), _STL_TRIANGLE)
    triangles["corners"] = corners
    triangles["normal"] = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    with atomic_path(path) as partial:
        partial.write_bytes(
            _HEADER.encode().ljust(80) + len(corners).to_bytes(4, "little") + triangles.tobytes()
        )


def save_centrelines(measures: Measures, path: Path) -> None:
    """Legacy VTK polydata: one line for each branch, in the JSON's order, with a `Radius` at each point."""
    points = np.vstack([np.empty((0, 3)), *(branch.points_ras_mm for branch in measures.branches)])
    lines, start = [], 0
    for branch in measures.branches:
        count = len(branch.points_ras_mm)
        lines.append(" ".join(map(str, [count, *range(start, start + count)])))
        start += count
    text = [
        *("# vtk DataFile Version 4.2", _HEADER, "ASCII", "DATASET POLYDATA"),
        f"POINTS {len(points)} float",
        *(f"{x:.3f} {y:.3f} {z:.3f}" for x, y, z in apply_affine(RAS_TO_LPS, points).tolist()),
        f"LINES {len(lines)} {len(lines) + len(points)}",
        *lines,
        *(f"POINT_DATA {len(points)}", "SCALARS Radius float 1", "LOOKUP_TABLE default"),
        *(f"{radius:.3f}" for branch in measures.branches for radius in branch.radius_mm.tolist()),
    ]
    with atomic_path(path) as partial:
        partial.write_text("\n".join(text) + "\n")


def save_findings(measures: Measures, path: Path) -> None:
    """A Slicer point list, in rank order."""
    points = [
        {
            "label": f"{rank} {finding.kind} {finding.percent:.0f}%",
            "position": apply_affine(RAS_TO_LPS, finding.position_ras_mm).round(2).tolist(),
        }
        for rank, finding in enumerate(measures.findings, 1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "locked": True, "controlPoints": points}
    with atomic_path(path) as partial:
        partial.write_text(json.dumps({"@schema": _MARKUPS_SCHEMA, "markups": [markup]}, indent=1))


def _surface(indices: np.ndarray) -> np.ndarray:
    """(N, 3, 3) triangles in voxel indices, from only those blocks of the volume that hold a vessel."""
    block, within = np.divmod(indices + 1, _BLOCK)
    # Blocks overlap by one voxel, so that their surfaces meet.
    copies = [
        (back, (within[:, np.flatnonzero(back)] == 0).all(axis=1)) for back in product((0, 1), repeat=3)
    ]
    within = np.vstack([within[rows] + _BLOCK * np.array(back) for back, rows in copies])
    block = np.vstack([block[rows] - back for back, rows in copies])
    order = np.lexsort(block.T)
    starts = np.flatnonzero(np.diff(block[order], axis=0).any(axis=1)) + 1
    triangles = [np.empty((0, 3, 3))]
    for rows in np.split(order, starts):
        if 0 < len(rows) < (_BLOCK + 1) ** 3:
            cube = np.zeros((_BLOCK + 1,) * 3, np.float32)
            cube[tuple(within[rows].T)] = 1
            # Just under a half, so that voxels which touch at an edge are joined the same way everywhere.
            vertices, faces, *_ = marching_cubes(cube, 0.499, gradient_direction="ascent")
            triangles.append(vertices[faces].astype(float).round(4) + block[rows[0]] * _BLOCK - 1)
    return np.vstack(triangles)
