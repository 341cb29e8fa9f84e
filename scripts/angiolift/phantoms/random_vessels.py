"""The vessels of a training scene, of every width and brightness."""

import numpy as np
from scipy import ndimage

from angiolift.phantoms.grid import Grid
from angiolift.phantoms.growth import grow, log_uniform, unit, wander
from angiolift.phantoms.lesions import plant
from angiolift.phantoms.tissue import BRAIN, Tissue
from angiolift.phantoms.vessels import Vessel


def random_vessels(rng: np.random.Generator, grid: Grid, tissue: Tissue) -> list[Vessel]:
    step, voxel = grid.spacing.min() / 2, float(grid.spacing.prod() ** (1 / 3))
    tip = max(0.38, voxel * rng.uniform(0.26, 0.45))
    body, brain = grid.points_in(tissue.body), grid.points_in(tissue.brain)
    if not len(body):
        return []
    vessels = []
    for _ in range(rng.integers(1, 3 if voxel < 0.5 else 5)):
        radius = log_uniform(rng, 1.1 * tip, 1.4) if rng.random() < 0.65 else log_uniform(rng, 1.4, 3.5)
        vessels += _trunk(rng, grid, rng.choice(body), radius, step)
    if len(brain) > 200:
        for _ in range(int(rng.uniform(1, 4) * (1 + 2 * voxel**2) * grid.crossings)):
            vessels += _trunk(rng, grid, rng.choice(brain), tip * rng.uniform(1, 1.5), step)
        # Slow blood, as in a small communicating artery.
        for _ in range(int(rng.integers(5 if voxel < 0.6 else 4) * grid.crossings)):
            radius = tip * rng.uniform(1, 2 if voxel < 0.6 else 1.4)
            slow = _trunk(rng, grid, rng.choice(brain), radius, step)[0]
            slow.signal = 1 + (slow.signal - 1) * log_uniform(rng, 0.6, 1.7) / (slow.signal - 1).mean()
            vessels.append(slow)
    reach = grid.extent * 0.1
    branches = int(rng.integers(3, 12) * (0.5 + 2 * voxel**2) * grid.crossings)
    targets = rng.choice(brain if len(brain) > 200 else body, branches)
    vessels += grow(rng, vessels, targets + rng.normal(0, reach, targets.shape), tip_mm=tip, step=step)
    if rng.random() < 0.08:
        vessels += _trunk(rng, grid, rng.choice(body), rng.uniform(3.5, 6), step)
    for vessel in vessels:
        _fade_in_places(rng, vessel, step)
    plant(rng, vessels, grid, stenoses=int(rng.integers(3)), aneurysms=int(rng.integers(3)))
    for _ in range(rng.integers(1, 3) if voxel < 1.1 else int(rng.random() < 0.3)):
        vessels += _sinus(rng, grid, tissue, step)
    return vessels


def carotids(rng: np.random.Generator, grid: Grid, tissue: Tissue) -> list[Vessel]:
    """Wide, winding vessels among the bone and fat of the skull base. Their eddies are dim."""
    deep = grid.points_in(tissue.body & ~tissue.scalp & ~tissue.brain)
    if len(deep) < 100:
        return []
    half, radius = unit(rng.normal(size=3)) * grid.extent.max() * 0.8, rng.uniform(1.6, 3)
    through = rng.choice(deep)
    knots = wander(rng, through - half, through + half, rng.uniform(3, 5) * radius, rng.uniform(0.2, 0.7))
    signal = 1 + log_uniform(rng, 2.6, 5.5) * rng.uniform(0.55, 1.15, len(knots))
    vessel = Vessel.through(
        knots, radius * rng.uniform(0.85, 1.15, len(knots)), signal, grid.spacing.min() / 2
    )
    keep = ~tissue.scalp[_voxels_of(vessel, grid)]
    return [_part(vessel, keep)] if keep.any() else []


def distinct_part(vessel: Vessel, grid: Grid, tissue: Tissue, least_outside: float) -> Vessel:
    """Outside the brain a faint vessel looks just like a strand of fat, and in the scalp a wide one too.

    `least_outside` is the brightness that it needs there.
    """
    brightness = np.median(vessel.signal * np.minimum(vessel.radius / max(0.7, 0.7 * grid.spacing.mean()), 1))
    at = _voxels_of(vessel, grid)
    return _part(
        vessel,
        tissue.brain[at] | ((brightness > least_outside) & ~(tissue.scalp[at] & (vessel.radius > 1.1))),
    )


def _voxels_of(vessel: Vessel, grid: Grid) -> tuple[np.ndarray, ...]:
    voxel = np.clip(np.rint((vessel.points - grid.origin) / grid.spacing), 0, np.array(grid.shape) - 1)
    return tuple(voxel.astype(int).T)


def _part(vessel: Vessel, keep: np.ndarray) -> Vessel:
    return Vessel(vessel.points[keep], vessel.radius[keep], vessel.signal[keep])


def _fade_in_places(rng: np.random.Generator, vessel: Vessel, step: float) -> None:
    """Slow blood saturates wherever it runs within the slice. The label goes on through such a gap."""
    along = np.arange(len(vessel.points)) * step / rng.uniform(1.5, 4)
    knots = np.arange(along[-1] + 2)
    loss = np.interp(along, knots, rng.uniform(0.3, 0.7, len(knots)) * (rng.random(len(knots)) < 0.25))
    vessel.signal -= (vessel.signal - 1) * loss * np.interp(vessel.radius, (0.6, 1.2), (1, 0))


def _trunk(
    rng: np.random.Generator, grid: Grid, through: np.ndarray, radius: float, step: float
) -> list[Vessel]:
    """A vessel across the whole grid, sometimes with a companion that touches it."""
    half = unit(rng.normal(size=3)) * grid.extent.max() * 0.8
    knots = wander(
        rng, through - half, through + half, log_uniform(rng, 4, 12) + 4 * radius, rng.uniform(0.1, 0.45)
    )
    contrast = log_uniform(rng, 2, 5.5) * min(radius / 1.3, 1.2) ** 0.7
    if radius < 0.6 * grid.spacing[0]:
        contrast *= rng.uniform(0.55, 1)
    signal = 1 + contrast * rng.uniform(0.65, 1.2, len(knots))
    trunks = [
        Vessel.through(knots, radius * np.linspace(1.15, 0.8, 6) * rng.uniform(0.9, 1.1, 6), signal, step)
    ]
    if rng.random() < 0.2:
        beside = unit(np.cross(half, rng.normal(size=3))) * radius * rng.uniform(1.7, 3.5, (len(knots), 1))
        trunks.append(Vessel.through(knots + beside, radius * rng.uniform(0.6, 1), signal[::-1], step))
    return trunks


def _sinus(rng: np.random.Generator, grid: Grid, tissue: Tissue, step: float) -> list[Vessel]:
    """A venous sinus: fused strands of slow blood that hug the inside of the skull."""
    brain = tissue.brain[::2, ::2, ::2]
    rim = np.argwhere(brain & ~ndimage.binary_erosion(brain, border_value=1))
    rim = rim * 2 * grid.spacing + grid.origin - BRAIN[0]
    if not len(rim):
        return []
    start = rng.choice(rim)
    along = unit(np.cross(start, rng.normal(size=3)))
    aside = np.cross(unit(start), along)
    rim = rim[
        (abs(rim @ aside) < 2 * grid.spacing.max())
        & (np.linalg.norm(rim, axis=1) < 1.3 * np.linalg.norm(start))
    ]
    angles = np.arctan2(rim @ along, rim @ unit(start))
    sectors = np.rint(angles / 0.1)
    arc = np.array([rim[sectors == sector].mean(axis=0) for sector in np.unique(sectors[abs(angles) < 1.2])])
    if len(arc) < 3:
        return []
    radius, contrast = rng.uniform(1.5, 4), log_uniform(rng, 1.2, 4)
    strands = []
    for across, depth in ((-0.8, 0.9), (0.8, 0.9), (0, rng.uniform(0.9, 1.9))):
        knots = BRAIN[0] + arc + radius * (aside * across - unit(arc) * depth)
        signal = 1 + contrast * rng.uniform(0.7, 1.2, 12)
        radii = radius * rng.uniform(0.6, 1.1, 12)
        strands.append(Vessel.through(knots + rng.normal(0, 0.2 * radius, knots.shape), radii, signal, step))
    return strands
