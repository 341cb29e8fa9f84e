"""Maximum intensity projections, as a radiologist expects them: the patient's right is on the left."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from angiolift.io import VIEW_AXES, places_of, upright
from angiolift.projection.geometry import Geometry, even_angles
from angiolift.projection.projector import Projector
from angiolift.report.volume import Volume

HALF_TURN_FRAMES = 24

_MARKS = {"axial": "RLAP", "coronal": "RLSI", "sagittal": "APSI"}  # Left, right, top and bottom.


@dataclass(frozen=True)
class View:
    """One projection of the scan and of its mask, with rows from the top."""

    name: str
    grey: np.ndarray  # uint8
    mask: np.ndarray  # bool
    size_mm: tuple[float, float]  # width and height
    marks: Sequence[str]  # left, right, top, bottom
    spots: np.ndarray  # (n, 2) where given positions appear, as shares of the width and height


def stills(volume: Volume, positions_ras_mm: np.ndarray) -> list[View]:
    """The axial, coronal and sagittal views."""
    located = volume.locate(positions_ras_mm)
    views = []
    for name, axis in VIEW_AXES.items():
        grey = volume.grey(volume.values.max(axis=axis))
        width, height = np.delete(volume.size_mm, axis)
        spots = 1 - np.delete(located, axis, axis=1)
        mask = upright(volume.mask.max(axis=axis))
        views.append(View(name.title(), upright(grey), mask, (width, height), _MARKS[name], spots))
    return views


def half_turn(volume: Volume, positions_ras_mm: np.ndarray) -> list[View]:
    """Views about the head-to-foot axis, from the front by way of the patient's left.

    The other half of the turn is their mirror images.
    """
    angles = even_angles(HALF_TURN_FRAMES)
    geometry = Geometry(volume.values.shape, tuple(volume.spacing), angles)
    values = torch.from_numpy(np.array(volume.values, dtype=np.float32, order="C"))
    images = Projector(geometry).mip(values).numpy()
    x, y, z = places_of(volume.mask)
    pixels = geometry.pixels(x, y)
    masks = np.zeros(images.shape, dtype=bool)
    masks[np.arange(len(angles))[:, None], pixels, z] = True

    # The detector is as wide as the volume's diagonal, but its corners seldom hold a vessel.
    spare = int((geometry.width - volume.size_mm[:2].max() / geometry.pixel_mm) / 2)
    spare = max(0, min(pixels.min(initial=spare), geometry.width - 1 - pixels.max(initial=0)))
    images, masks = (array[:, spare : geometry.width - spare] for array in (images, masks))
    size = (images.shape[1] * geometry.pixel_mm, volume.size_mm[2])

    located = volume.locate(positions_ras_mm)
    offsets = ((located - 0.5) * volume.size_mm)[:, :2]
    views = []
    for angle, grey, mask in zip(np.radians(angles), volume.grey(images), masks, strict=True):
        leftward = np.array([np.cos(angle), np.sin(angle)])
        spots = np.column_stack([0.5 - offsets @ leftward / size[0], 1 - located[:, 2]])
        marks = (_direction(leftward), _direction(-leftward), "S", "I")
        views.append(View(f"{np.degrees(angle):g}°", upright(grey), upright(mask), size, marks, spots))
    return views


def _direction(towards: np.ndarray) -> str:
    """The letters for a direction in the axial plane, the nearer first, as in DICOM: R, RA, AR, A."""
    letters = ["LR"[int(towards[0] > 0)], "PA"[int(towards[1] > 0)]]
    return "".join(letters[axis] for axis in np.argsort(-abs(towards)) if abs(towards[axis]) > 0.3)
