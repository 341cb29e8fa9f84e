"""Everything in a head that is not a vessel: brain, skull, marrow, scalp, orbits, face, neck and air."""

from dataclasses import dataclass

import numpy as np

from angiolift.phantoms.grid import Grid, along_axes
from angiolift.phantoms.growth import log_uniform

# Centres and semi-axes in millimetres. The origin is the middle of the circle of Willis.
BRAIN = np.array([(0, -15, 18), (66, 84, 58)])
FACE = np.array([(0, 12, -62), (64, 72, 78)])
EYE = np.array([31, 62, -16])
SCALP_MM = 20


@dataclass
class Tissue:
    """The signal of water (brain is 1), the share of fat, and where the brain, body and scalp are."""

    water: np.ndarray
    fat: np.ndarray
    brain: np.ndarray
    body: np.ndarray
    scalp: np.ndarray

    def resampled(self, shape: tuple[int, ...]) -> Tissue:
        """The same box with another number of voxels, by linear interpolation."""
        places = (np.linspace(0, old - 1, new) for old, new in zip(self.water.shape, shape, strict=True))
        weights = [np.maximum(1 - abs(at[:, None] - np.arange(at[-1] + 1)), 0) for at in places]
        water, fat, *regions = (along_axes(volume, weights) for volume in vars(self).values())
        return Tissue(water, fat, *(region > 0.5 for region in regions))


def head_tissue(rng: np.random.Generator, grid: Grid) -> Tissue:
    """The part of a random head that lies on the grid."""
    painter = _Painter(rng, grid)
    height = painter.height_over(*BRAIN) + 1.2 * grid.field(rng, 25)
    water = _brain(painter, height)
    fat = np.zeros_like(water)
    brain = height < 1
    if brain.all():
        return Tissue(water, fat, brain, brain, ~brain)

    rough = height + rng.uniform(0.1, 0.5) * painter.grain
    marrow_from = rng.uniform(1.5, 3.5)
    marrow_to = marrow_from + np.maximum(
        rng.uniform(-0.5, 3) + 1.5 * painter.patches + 0.5 * painter.grain, 0
    )
    skull_to = marrow_to + rng.uniform(1, 2.5)
    muscle_to = skull_to + np.maximum(rng.uniform(-1, 4) + 2.2 * grid.field(rng, 35), 0)
    scalp = rng.uniform(2.5, 8) + rng.uniform(1, 2.5) * grid.field(rng, 12)
    under_skin = np.maximum(muscle_to + scalp - rough, -painter.height_over(*FACE))

    soft_water, soft_fat = _soft_tissue(painter)
    deep = painter.step(rough - muscle_to - np.maximum(scalp, 0))
    soft_water = _mix(rng.uniform(0.7, 1.05) * (1 + 0.06 * painter.grain), soft_water, deep)
    soft_fat = np.maximum(soft_fat * deep, painter.step(scalp - under_skin))
    skin = painter.step(rng.uniform(0.8, 2) - under_skin)
    soft_water = _mix(soft_water * (1 - soft_fat), rng.uniform(0.6, 1.5), skin)
    outside = painter.step(rough - skull_to) * painter.step(under_skin)
    marrow = painter.step(rough - marrow_from) * painter.step(marrow_to - rough)

    water = _mix(water, rng.uniform(0.05, 0.25), painter.step(height)) * painter.step(skull_to - rough)
    water += soft_water * outside
    fat = soft_fat * (1 - skin) * outside + marrow * rng.uniform(0.3, 1)
    # Septa are watery, so that where fat is opposed in phase they cut it into islands.
    septa = fat * rng.uniform(0, 0.8) * painter.step(rng.uniform(-0.2, 0.6) - abs(painter.marbling(1.5, 6)))
    mottle = 1 + rng.uniform(0.03, 0.1) * painter.grain - rng.uniform(0, 0.1) * abs(painter.patches)
    return Tissue(
        water + 0.7 * septa, (fat - septa) * mottle, brain, under_skin > 1, ~brain & (under_skin < SCALP_MM)
    )


class _Painter:
    """Shapes with soft edges, and two random fields that several tissues share."""

    def __init__(self, rng: np.random.Generator, grid: Grid) -> None:
        self.rng, self.grid = rng, grid
        self.edge_mm = max(float(grid.spacing.mean()), rng.uniform(0.4, 1.3))
        self.grain = grid.field(rng, log_uniform(rng, 0.8, 2.2))
        self.patches = grid.field(rng, log_uniform(rng, 4, 10))

    def step(self, millimetres: np.ndarray) -> np.ndarray:
        """The share of each voxel on the positive side of a surface."""
        return np.clip(millimetres / self.edge_mm + 0.5, 0, 1)

    def height_over(self, centre: np.ndarray, semi_axes: np.ndarray) -> np.ndarray:
        """Roughly the signed distance to an ellipsoid."""
        terms = zip(self.grid.coordinates(), centre.tolist(), semi_axes.tolist(), strict=True)
        x, y, z = (((place - middle) / half) ** 2 for place, middle, half in terms)
        return (np.sqrt(x + y + z) - 1) * float(semi_axes.mean())

    def marbling(self, low: float, high: float) -> np.ndarray:
        """Roughly the signed distance to a maze of surfaces `low` to `high` mm apart, often drawn out."""
        size = log_uniform(self.rng, low, high)
        return self.grid.field(self.rng, size * self.rng.choice([1, 1, 1.5, 3], 3)) * (size / 1.5)


def _brain(painter: _Painter, height: np.ndarray) -> np.ndarray:
    rng = painter.rng
    folds = abs(painter.grid.field(rng, 5) * 4 + 0.3 * painter.grain)
    matter = 1 + rng.uniform(-0.03, 0.1) * np.clip(folds - 2, -1, 1) + rng.uniform(0, 0.05) * painter.grain
    sulci = painter.step(rng.uniform(0.2, 1) + 0.4 * painter.patches - folds) * (
        height > -rng.uniform(10, 50)
    )
    cisterns = painter.step(painter.marbling(7, 14) + painter.patches - rng.uniform(6, 16))
    return _mix(matter, rng.uniform(0.35, 0.85), np.maximum(sulci * rng.uniform(0.3, 1), cisterns))


def _soft_tissue(painter: _Painter) -> tuple[np.ndarray, np.ndarray]:
    """Water signal and fat share of the face and neck: muscle, fat planes and pads, bone, air, orbits."""
    rng = painter.rng
    planes = painter.marbling(3.5, 10) + 0.4 * painter.grain
    across = painter.marbling(3, 8)
    # Where two mazes cross lie strands, of fat or of nerve: the nearest thing to a vessel that is not one.
    strands = painter.step(rng.uniform(0.5, 2) + 0.5 * painter.patches - np.hypot(planes - 3, across))
    pads = painter.step(across + 0.7 * painter.grain - rng.uniform(2, 7))
    sheets = painter.step(rng.uniform(-0.3, 1.3) + painter.patches - abs(planes))
    fat = np.maximum(np.maximum(sheets, pads), strands * (painter.patches > -0.7))
    hollow = painter.marbling(5, 14) + painter.patches - rng.uniform(-2, 7)
    # Cavities are lined with mucosa and crossed by septa: thin, and bright against air, but no vessels.
    solid = np.maximum(painter.step(-hollow), painter.step(rng.uniform(-0.5, 1.2) - abs(planes - 4)))
    solid = np.maximum(solid, np.maximum(strands, pads))
    water = rng.uniform(0.7, 1.25) * (1 + 0.07 * painter.grain + 0.1 * painter.patches)
    for side in (-1, 1):
        eye = EYE * (side, 1, 1)
        orbit = painter.step(-painter.height_over(eye - (4 * side, 12, 0), np.array([17, 28, 15])))
        globe = painter.step(-painter.height_over(eye, np.full(3, 11.5)))
        fat = _mix(fat, painter.step(abs(planes) - 1.5), orbit) * (1 - globe)
        water, solid = _mix(water, 0.45, globe), np.maximum(solid, orbit)
    return _mix(0.08, water, solid), fat * solid


def _mix(under: np.ndarray | float, over: np.ndarray | float, share: np.ndarray) -> np.ndarray:
    return under + (over - under) * share
