"""Small scans with their masks, for pages and cohorts."""

import nibabel as nib
import numpy as np

from tests.measure.shapes import changed, draw, straight

CORNER = np.array([14, 10, 8])  # right, anterior, superior


def scan_of(mask, seed=0):
    voxels = np.asarray(mask.dataobj)
    noise = np.random.default_rng(seed).normal(100, 5, voxels.shape)
    return nib.Nifti1Image((noise + 400.0 * voxels).astype(np.int16), mask.affine)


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
