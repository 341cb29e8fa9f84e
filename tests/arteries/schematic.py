"""A head's arteries as plain tubes with known names and sizes, in the head's frame."""

import nibabel as nib
import numpy as np
from scipy.spatial import KDTree

from angiolift.artery_values import VALUE_OF
from tests.measure.shapes import line

CAROTID_TIP, M1_END, BASILAR_TIP, UNION = (15, 4, 1), (29, 11, 2), (0, -8, -1), (0, -11, -27)
A1_END, P1_END, PCOM_START = (3, 10, 3), (8, -7, 0), (11, 6, -3)
# By the names of the training graphs: a radius and a course, on the right. Later ones are drawn on top.
PAIRED = [
    ("Pcom", 0.75, [PCOM_START, P1_END]),
    ("M2", 1.0, [M1_END, (37, 10, 10), (40, -2, 17), (44, -25, 22), (55, -45, 30)]),
    ("M2", 1.0, [M1_END, (35, 18, 14), (40, 15, 27), (54, 10, 36)]),
    ("M1", 1.5, [CAROTID_TIP, M1_END]),
    ("A2", 1.0, [A1_END, (3, 15, 11), (3, 25, 22), (3, 29, 33), (3, 21, 43), (3, -5, 47)]),
    ("A1", 1.1, [CAROTID_TIP, A1_END]),
    ("P2", 1.0, [P1_END, (14, -9, -2), (18, -17, -3), (19, -27, -1), (15, -37, 2), (11, -65, 7)]),
    ("P1", 1.1, [BASILAR_TIP, P1_END]),
    ("VA", 1.4, [UNION, (6, -18, -36), (10, -24, -45), (12, -28, -54)]),
    ("ICA", 2.2, [CAROTID_TIP, PCOM_START]),
    (
        "ICA",
        2.2,
        [PCOM_START, (10, 14, -6), (12, 12, -12), (12, 2, -14), (13, 3, -23), (25, -6, -29), (26, -3, -54)],
    ),
]
SINUS = [(0, -86, -19), (0, -97, 5), (0, -91, 40), (0, -67, 72), (0, -31, 86)]


def tubes(without=(), radii=None):
    """Each tube's name, radius and course."""
    paired = [
        (f"{side}-{name}", radius, np.multiply(course, [x, 1, 1]))
        for name, radius, course in PAIRED
        for side, x in (("R", 1), ("L", -1))
    ]
    acom = ("Acom", 0.8, np.array([A1_END, np.multiply(A1_END, [-1, 1, 1])]))
    every = [acom, *paired, ("BA", 1.7, np.array([BASILAR_TIP, UNION])), ("not cerebral", 3, np.array(SINUS))]
    return [
        (name, (radii or {}).get(name, radius), course)
        for name, radius, course in every
        if name not in without
    ]


def named_head(without=(), radii=None, spacing=0.6, low=(-60, -102, -52), high=(60, 36, 92)):
    """Artery values. The carotids and vertebrals run out of the bottom of the scan."""
    affine = nib.affines.from_matvec(spacing * np.eye(3), np.add(low, 0.13))
    values = np.zeros((np.subtract(high, low) / spacing).astype(int), np.uint8)
    for name, radius, course in tubes(without, radii):
        value = VALUE_OF.get(name) or VALUE_OF[f"{name[:3]}CA"]
        axis = (np.vstack([*map(line, course[:-1], course[1:], strict=True)])[::4] - affine[:3, 3]) / spacing
        reach = int(radius / spacing) + 1
        ball = np.argwhere(np.ones((2 * reach + 1,) * 3)) - reach
        near = (axis[:: 2 * reach].round().astype(int)[:, None] + ball).reshape(-1, 3)
        near = near[((near >= 0) & (near < values.shape)).all(axis=1)]
        values[tuple(near[KDTree(axis).query(near)[0] < radius / spacing].T)] = value
    return nib.Nifti1Image(values, affine)


def voxels(image):
    return np.asarray(image.dataobj)


def unnamed(image):
    return nib.Nifti1Image((voxels(image) > 0).view(np.uint8), image.affine)
