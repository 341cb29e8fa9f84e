"""A neck like the paper's task: label the carotids, and none of the equally bright vessels beside them."""

import numpy as np

from angiolift.phantoms.grid import Grid
from angiolift.phantoms.phantom import Phantom
from angiolift.phantoms.vessels import Vessel, draw

GRID = Grid.around((0, 0, 0), (128, 96, 112), 1.5)
STEP_MM = 0.75
END_MM = 88  # Vessels run to just beyond the first and last slices.


def neck_phantom(seed: int) -> Phantom:
    """A 128×96×112 contrast angiogram at 1.5 mm, of which about 0.24% is labelled.

    Carotids and jugulars are drawn by one rule, so only their place in the neck tells them apart.
    """
    rng = np.random.default_rng(seed)
    middle, scale = rng.uniform(-8, 8, 2), rng.uniform(0.9, 1.1)
    carotids, others = [], []
    for side in (-1, 1):
        mirror = scale * np.array([side, 1])
        carotids += _forked(rng, middle + mirror * (21, 14), side)
        others += _forked(rng, middle + mirror * (46, -5), side)
        vertebral = _course(rng, middle + mirror * (13, -24), -END_MM, END_MM)
        others.append(Vessel.through(vertebral, rng.uniform(1.7, 2.6), _signal(rng), STEP_MM))
        for _ in range(rng.integers(3, 6)):
            start = np.r_[middle + mirror * rng.uniform((35, -40), (60, 30)), rng.uniform(-80, 50)]
            twig = start + (rng.normal(0, 5, (4, 3)) + rng.normal((0, 0, 10), 4)).cumsum(axis=0)
            others.append(Vessel.through(twig, (rng.uniform(1, 1.8), 0.8), _signal(rng), STEP_MM))

    x, y, z = GRID.coordinates()
    flare = 1 + 0.25 * (z / END_MM) ** 2
    inside = np.hypot((x - middle[0]) / 82, (y - middle[1]) / 60) < scale * flare
    tissue = inside * (1 + 0.15 * GRID.field(rng, (8, 8, 25)))
    image = draw(carotids + others, GRID).over(tissue) * np.exp(0.08 * GRID.field(rng, 80))
    noise = rng.uniform(0.06, 0.12) * rng.standard_normal(GRID.shape, dtype=np.float32)
    return Phantom(100 * abs(image + noise), draw(carotids, GRID).label, GRID.affine, [])


def _forked(rng: np.random.Generator, place: np.ndarray, side: int) -> list[Vessel]:
    """A trunk that rises at `place` (x, y) and forks into a wide branch and a narrow one."""
    radius, signal, fork = rng.uniform(3.0, 3.7), _signal(rng), rng.uniform(-10, 30)
    trunk = _course(rng, place + rng.uniform(-3, 3, 2), -END_MM, fork)
    vessels = [Vessel.through(trunk, radius, signal, STEP_MM)]
    for lean, share, top in (((3 * side, -6), 0.8, END_MM), ((-2 * side, 11), 0.58, fork + 50)):
        branch = _course(rng, trunk[-1, :2] + lean, fork, top)
        branch[0] = trunk[-1]
        vessels.append(Vessel.through(branch, radius * share * np.array([1.1, 0.9]), signal, STEP_MM))
    return vessels


def _course(rng: np.random.Generator, place: np.ndarray, bottom: float, top: float) -> np.ndarray:
    heights = np.linspace(bottom, top, int((top - bottom) / 25) + 2)
    return np.column_stack([place + rng.normal(0, 2.2, (len(heights), 2)), heights])


def _signal(rng: np.random.Generator) -> float:
    return rng.uniform(3.5, 5)
