"""Measures as files: JSON, and a surface, centrelines, markups and sacs that 3D Slicer opens in place.

Slicer, like DICOM, counts in LPS. Each file says so in the way that Slicer reads.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from nibabel import Nifti1Image
from nibabel.affines import apply_affine

from angiolift.artery_values import ARTERIES, NOT_CEREBRAL, VALUE_OF
from angiolift.errors import InputError, unknown
from angiolift.files import atomic_path
from angiolift.io import Label, check_output, read_label, save_mask
from angiolift.io.geometry import LPS_TO_RAS as RAS_TO_LPS
from angiolift.measure.centreline_tree import polydata_text
from angiolift.measure.curves import unit
from angiolift.measure.finding import Finding
from angiolift.measure.measures import Measures
from angiolift.measure.openings import cut_ends
from angiolift.measure.surface import Mesh, smooth_surface

_ENDINGS = (".surface.stl", ".centrelines.vtk", ".findings.mrk.json", ".aneurysms.nii.gz")
_HEADER = "angiolift output. SPACE=LPS"
_MARKUPS_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("unused", "<u2")])
_GROUPS = {
    **{
        artery.kind: [v for v, a in ARTERIES.items() if a.kind == artery.kind] for artery in ARTERIES.values()
    },
    **{name: [value] for name, value in VALUE_OF.items()},
    "cerebral": [value for value in ARTERIES if value != NOT_CEREBRAL],
}


def save_measures(measures: Measures, path: Path) -> None:
    _write(path, json.dumps(measures.to_json(), allow_nan=False).encode())


def files_beside(json_path: Path) -> list[Path]:
    """What `save_geometry` may write."""
    return [json_path.with_suffix(ending) for ending in _ENDINGS]


def save_geometry(
    mask: Nifti1Image | Label,
    measures: Measures,
    json_path: Path,
    arteries: Sequence[str] | None = None,
    open_ends: bool = False,
) -> list[str]:
    """Write the `files_beside` the JSON, and return notes for the user.

    Args:
        arteries: Those to keep in the surface and the centrelines, as "R-ICA", "MCA" or "cerebral".
        open_ends: Cut the surface open at the vessels' ends.
    """
    label, notes = read_label(mask), []
    surface, centrelines, markups, sacs = files_beside(json_path)
    check_output(sacs, scan=label, overwrite=True)
    named = measures.named_voxels
    indices, values = (named.indices, named.values) if named else (np.empty((0, 3), int), np.empty(0, int))
    chosen = _values_of(arteries, np.unique(values).tolist(), label.source) if arteries else list(ARTERIES)
    branches = {n: branch for n, branch in enumerate(measures.branches) if VALUE_OF[branch.artery] in chosen}
    mesh = smooth_surface(indices[np.isin(values, chosen)], label.affine)
    bulges = [finding for finding in measures.findings if finding.kind == "bulge"]
    if open_ends and len(mesh.faces):
        in_sacs = np.vstack([np.empty((0, 3)), *(bulge.sac_ras_mm for bulge in bulges)])
        mesh, opened, closed = cut_ends(mesh, list(branches.values()), in_sacs, label)
        left = f", and {closed} with no room for a clean cut stay closed" if closed else ""
        notes.append(f"{opened} ends of the surface are cut open{left}.")

    to_slicer = RAS_TO_LPS @ label.itk_affine @ np.linalg.inv(label.affine)
    _write(surface, _stl(mesh.moved(to_slicer)))
    _write(
        centrelines, f"# vtk DataFile Version 4.2\n{_HEADER}\n{polydata_text(branches, to_slicer)}".encode()
    )
    _write(markups, _markups(measures.findings, to_slicer).encode())
    if bulges:
        save_mask(_sacs(bulges, label), sacs, scan=label, overwrite=True)
    else:
        sacs.unlink(missing_ok=True)  # An earlier mask's.
    return notes


def _values_of(names: Sequence[str], present: list[int], source: str) -> list[int]:
    spelling = {name.lower(): name for name in _GROUPS}
    values = []
    for name in names:
        if name.lower() not in spelling:
            raise unknown("artery", name, _GROUPS)
        group = _GROUPS[spelling[name.lower()]]
        if not set(group) & set(present):
            seen = ", ".join(ARTERIES[value].name for value in present) or "no vessel"
            raise InputError(f"{source}: {name} is not seen in this mask, which holds: {seen}.")
        values += group
    return values


def _stl(mesh: Mesh) -> bytes:
    triangles = np.zeros(len(mesh.faces), _STL_TRIANGLE)
    triangles["corners"], triangles["normal"] = mesh.points[mesh.faces], unit(mesh.face_normals())
    return _HEADER.encode().ljust(80) + len(triangles).to_bytes(4, "little") + triangles.tobytes()


def _markups(findings: Sequence[Finding], affine: np.ndarray) -> str:
    """A Slicer point list, in rank order."""
    points = [
        {
            "label": f"{rank} {finding.headline}",
            "description": finding.details,
            "position": apply_affine(affine, finding.position_ras_mm).round(2).tolist(),
        }
        for rank, finding in enumerate(findings, 1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "locked": True, "controlPoints": points}
    return json.dumps({"@schema": _MARKUPS_SCHEMA, "markups": [markup]}, indent=1)


def _sacs(bulges: Sequence[Finding], label: Label) -> Nifti1Image:
    """Numbered from 1 in the order of rank. The higher rank keeps a voxel that two share."""
    numbers = np.zeros(label.shape, np.min_scalar_type(len(bulges)), order="F")
    for number, bulge in reversed(list(enumerate(bulges, 1))):
        indices = np.rint(apply_affine(np.linalg.inv(label.affine), bulge.sac_ras_mm)).astype(int)
        numbers[tuple(indices.T)] = number
    return label.on_grid(numbers)


def _write(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)
