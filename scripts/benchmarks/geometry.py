"""How true the surface is to tubes of known width: python -m scripts.benchmarks.geometry"""

from itertools import product

import numpy as np

from angiolift.measure.curves import norms, unit
from angiolift.measure.surface import smooth_surface
from tests.measure.shapes import SPACINGS, draw, straight

_LENGTH_MM = 40


def main() -> None:
    print("| Diameter, voxels | Tubes | Error of the wall's diameter | Error of the diameter by volume |")
    directions = unit(np.random.default_rng(0).normal(size=(6, 3)))
    for voxels in (2, 3, 5, 10):
        errors = []
        for spacing, direction in product(SPACINGS, directions):
            voxel = np.prod(spacing) ** (1 / 3)
            mask = draw([(straight(_LENGTH_MM, direction), voxels * voxel / 2)], spacing)
            mesh = smooth_surface(np.argwhere(mask.dataobj), mask.affine)
            centres = mesh.points[mesh.faces].mean(axis=1)
            along = centres @ direction
            areas = norms(mesh.face_normals()) * (abs(along) < _LENGTH_MM / 2 - 1)
            radius = np.average(norms(centres - along[:, None] * direction), weights=areas)
            share = np.linalg.det(mesh.points[mesh.faces]).sum() / 6 / (mask.dataobj.sum() * voxel**3)
            errors.append((2 * radius / voxel - voxels, voxels * (np.sqrt(share) - 1)))
        cells = (f"{np.median(e):.2f} / {e.max():.2f}" for e in np.abs(errors).T)
        print(f"| {voxels} | {len(errors)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
