"""What a scene's tissue gains that is no vessel: tubes of fat, specks, and dark fluid."""

import numpy as np

from angiolift.phantoms.grid import Grid
from angiolift.phantoms.growth import log_uniform, wander
from angiolift.phantoms.tissue import Tissue
from angiolift.phantoms.vessels import Vessel, draw


def add_strands(rng: np.random.Generator, grid: Grid, tissue: Tissue) -> None:
    """Tubes of fat, marrow, gland and ear outside the brain, to teach that not every tube is a vessel."""
    outside = ~tissue.brain & (tissue.body | (rng.random() < 0.5))
    places, strands = grid.points_in(outside), []
    for start in rng.choice(places, min(len(places) // 60, int(rng.integers(30)))) if len(places) else []:
        knots = wander(rng, start, start + rng.normal(0, 9, 3), 10, 0.2)
        radius = log_uniform(rng, 0.6, 2.2) * rng.uniform(0.5, 1.3, 4)
        strands.append(Vessel.through(knots, radius, rng.uniform(0.7, 1.1, 4), grid.spacing.min() / 2))
    drawn = draw(strands, grid)
    share, signal = drawn.cover * outside, drawn.signal * outside
    tissue.water *= 1 - share
    tissue.fat *= 1 - share
    if rng.random() < 0.75:
        tissue.fat += signal
    else:
        tissue.water += signal * rng.uniform(1.1, 1.9)


def add_specks(rng: np.random.Generator, grid: Grid, tissue: Tissue) -> None:
    """Bright spots and dashes, as noise and ghosts give: a vessel goes on, and they end."""
    count, voxel = int(rng.integers(60) * grid.crossings), float(grid.spacing.mean())
    specks = []
    for centre in grid.origin + grid.extent * rng.random((count, 3)):
        points = centre + np.linspace(-1, 1, 7)[:, None] * rng.normal(0, 0.8 * voxel, 3)
        radius, contrast = voxel * rng.uniform(0.6, 1.5), log_uniform(rng, 0.15, 0.7)
        specks.append(Vessel(points, np.full(7, radius), np.full(7, contrast)))
    tissue.water += draw(specks, grid).signal * tissue.body


def add_clefts(rng: np.random.Generator, grid: Grid, tissue: Tissue, vessels: list[Vessel]) -> None:
    """Most vessels lie in dark fluid, where they show even if they are hardly brighter than brain."""
    clefts = []
    for vessel in vessels:
        is_wide = vessel.radius.max() > 1.5
        if rng.random() < (0.55 if is_wide else 0.35 if grid.spacing.min() < 1 else 0.12):
            every = slice(None, None, 8 if is_wide else 4)
            points = vessel.points[every] + rng.normal(0, 0.7, 3)
            radius = vessel.radius[every] + log_uniform(rng, 0.7, 6 if is_wide else 4)
            clefts.append(Vessel(points, radius, vessel.signal[every]))
    fluid = draw(clefts, grid).cover * tissue.brain
    tissue.water -= fluid * np.maximum(tissue.water - rng.uniform(0.3, 0.9), 0)
