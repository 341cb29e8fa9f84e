"""Small scans with their masks, for pages and cohorts."""

from itertools import pairwise

import nibabel as nib
import numpy as np
from scipy.spatial import KDTree

from angiolift.artery_values import VALUE_OF
from tests.measure.shapes import changed, draw, line, straight

CORNER = np.array([14, 10, 8])  # right, anterior, superior


def scan_of(mask, seed=0):
    voxels = np.asarray(mask.dataobj)
    noise = np.random.default_rng(seed).normal(100, 5, voxels.shape)
    return nib.Nifti1Image((noise + 400.0 * (voxels > 0)).astype(np.int16), mask.affine)


def stenosed(radius=2.5):
    """A mask that is narrowed at the origin, which is off the scan's centre."""
    axis = straight(70)[200:]
    return draw([(axis, changed(axis, radius, -60, 5))], (0.8, 0.8, 0.8), margin=-1)


def one_sided():
    """A mask with one ball at CORNER, in a scan about the origin."""
    shape, spacing = np.array([48, 56, 24]), np.array([1, 0.8, 1.5])
    affine = nib.affines.from_matvec(np.diag(spacing), -(shape - 1) / 2 * spacing)
    points = nib.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    return nib.Nifti1Image((np.linalg.norm(points - CORNER, axis=-1) < 4).astype(np.uint8), affine)


def named_circle():
    """A mask of artery values with no right Pcom, whose left MCA is 3 mm wide and whose right is 2 mm."""
    courses = {"BA": ([(0, -12, -20), (0, -12, 0)], 1.6), "Acom": ([(-3, 16, 4), (3, 16, 4)], 0.9)}
    for side, x in (("R", 1), ("L", -1)):
        courses[f"{side}-ACA"] = [(14 * x, 8, 0), (3 * x, 16, 4), (4 * x, 24, 20)], 1.1
        courses[f"{side}-MCA"] = [(14 * x, 8, 0), (40 * x, 8, 6)], 1 if side == "R" else 1.5
        courses[f"{side}-PCA"] = [(0, -12, 0), (12 * x, -11, 0), (22 * x, -28, 4)], 1.1
        courses[f"{side}-ICA"] = [(16 * x, 6, -20), (14 * x, 8, 0)], 2
    courses["L-Pcom"] = [(-14, 7, -4), (-12, -11, 0)], 0.9
    tubes = {
        name: (np.vstack([line(*ends) for ends in pairwise(knots)]), r)
        for name, (knots, r) in courses.items()
    }
    mask = draw(list(tubes.values()), (0.6, 0.6, 0.6))
    values, places = np.asarray(mask.dataobj), np.nonzero(mask.dataobj)
    points = nib.affines.apply_affine(mask.affine, np.column_stack(places))
    outside = [KDTree(axis).query(points)[0] - radius for axis, radius in tubes.values()]
    values[places] = np.array([VALUE_OF[name] for name in tubes])[np.argmin(outside, axis=0)]
    return nib.Nifti1Image(values, mask.affine)


def row_of(volume=1000.0, spacing=0.5, **others):
    """A scan's row as the first release wrote it: with no arteries, and no cerebral totals."""
    return {
        **{"volume_mm3": volume, "length_mm": 500.0, "branch_count": 50, "piece_count": 3},
        **{"mean_radius_mm": 0.8, "mean_tortuosity": 1.2, "too_thin_share": 0.4},
        **{"narrowings": 0, "bulges": 0, "gaps": 0, "model": "shipped", "warnings": [], "notes": []},
        **{f"spacing_{axis}_mm": spacing for axis in "xyz"},
        **{f"field_of_view_{axis}_mm": 200.0 for axis in "xyz"},
        **others,
    }


def save_cohort(folder, masks):
    """`masks` by name, as `folder/scans` and `folder/masks`."""
    for name, mask in masks.items():
        for kind, image in (("scans", scan_of(mask)), ("masks", mask)):
            path = folder / kind / f"{name}.nii.gz"
            path.parent.mkdir(parents=True, exist_ok=True)
            nib.save(image, path)
    return [
        "report",
        str(folder / "scans"),
        "--masks",
        str(folder / "masks"),
        "--output",
        str(folder / "out"),
    ]


def assert_towards_corner(marks, x, y):
    """A place in a picture, as shares of its sides, must be on the side where the marks put CORNER."""
    left, right, top, bottom = (
        sum(CORNER["RASLPI".index(letter) % 3] * (1 if letter in "RAS" else -1) for letter in mark)
        for mark in marks
    )
    assert (left, top) == (-right, -bottom)
    assert (y < 0.5) == (top > 0)
    if abs(left) > 5:  # two letters say too little about a place almost in line with the centre
        assert (x < 0.5) == (left > 0)
