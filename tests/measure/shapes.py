"""Masks of shapes with known answers. A tube is a dense (n, 3) axis in millimetres and its radius."""

import nibabel as nib
import numpy as np
from scipy.spatial import KDTree

SPACINGS = [(0.5, 0.5, 0.5), (0.4, 0.4, 0.8), (1.0, 1.0, 1.0), (0.9, 0.45, 0.6)]
OBLIQUE = np.array([3.0, 2.0, 4.0]) / np.sqrt(29)


def line(start, end):
    return np.linspace(start, end, int(np.linalg.norm(np.subtract(end, start)) / 0.05) + 1)


def straight(length, direction=OBLIQUE):
    """Centred on the origin."""
    return line(-length / 2 * np.asarray(direction), length / 2 * np.asarray(direction))


def helix(coil, pitch, turns):
    angle = np.linspace(0, 2 * np.pi * turns, 3000)
    return np.column_stack([coil * np.cos(angle), coil * np.sin(angle), pitch * angle / (2 * np.pi)])


def fork(half_angle, length=30):
    """Three axes that leave the origin: a parent, then its two daughters."""
    across = np.cross(OBLIQUE, [0, 0, 1.0])
    across /= np.linalg.norm(across)
    cos, sin = np.cos(np.radians(half_angle)), np.sin(np.radians(half_angle))
    headings = [-OBLIQUE, cos * OBLIQUE + sin * across, cos * OBLIQUE - sin * across]
    return [line(np.zeros(3), length * heading) for heading in headings]


def ball(centre, radius):
    return np.array([centre], dtype=float), radius


def length_of(axis):
    return np.linalg.norm(np.diff(axis, axis=0), axis=1).sum()


def changed(axis, radius, percent, half_length, at=(0, 0, 0)):
    """Radii along an axis, with a smooth change of `percent` at one place."""
    distance = np.minimum(np.linalg.norm(axis - at, axis=1) / half_length, 1)
    return radius * (1 + percent / 100 * np.cos(np.pi * distance / 2) ** 2)


def draw(tubes, spacing=SPACINGS[0], *, margin=6.0, flat_ends=False):
    """With a negative margin, the tubes run out of the scan."""
    every = np.vstack([axis for axis, _ in tubes])
    low = every.min(axis=0) - margin + 0.13  # off the grid's symmetry
    shape = np.ceil((every.max(axis=0) + margin - low) / spacing).astype(int)
    affine = nib.affines.from_matvec(np.diag(spacing), low)
    mask = np.zeros(shape, np.uint8)
    for axis, radius in tubes:
        radius = np.broadcast_to(radius, len(axis))
        indices = _voxels_near(axis, radius.max(), affine, shape)
        points = nib.affines.apply_affine(affine, indices)
        distance, nearest = KDTree(axis).query(points)
        inside = distance <= radius[nearest]
        if flat_ends:
            inside &= (nearest > 0) & (nearest < len(axis) - 1)
        mask[tuple(indices[inside].T)] = 1
    return nib.Nifti1Image(mask, affine)


def _voxels_near(axis, reach, affine, shape):
    near = np.zeros(shape, bool)
    half = (reach + 1) / np.diag(affine)[:3]
    for centre in nib.affines.apply_affine(np.linalg.inv(affine), axis[::10]):
        low, high = np.maximum([centre - half, centre + half + 1], 0).astype(int)
        near[tuple(map(slice, low, high, strict=True))] = True
    return np.argwhere(near)
