"""A random head or piece of one, crowded with vessels of every kind: what the shipped model is trained on."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from angiolift.phantoms.grid import Grid
from angiolift.phantoms.growth import grow, log_uniform, unit, wander
from angiolift.phantoms.lesions import plant
from angiolift.phantoms.real_tissue import RealHead
from angiolift.phantoms.tissue import BRAIN, EYE, FACE, Tissue, head_tissue
from angiolift.phantoms.vessels import Blood, Vessel, draw

SPACING_MM = (0.3, 1.5)
_WHOLE_HEADS = 0.06
_REAL_SHARE = 0.55
_BRAIN_ONLY = 0.5  # Vessels are rare in scalp and face, and the network should expect that.
# Slabs and bars give the whole-scan views the widths and depths of a scan, at the cost of a cube.
_SHAPES = {(64, 64, 64): 0.6, (128, 128, 24): 0.25, (224, 48, 32): 0.15}


@dataclass
class Scene:
    grid: Grid
    tissue: Tissue
    blood: Blood
    is_real: bool


def random_scene(rng: np.random.Generator, real: RealHead | None = None) -> Scene:
    """Vessels ignore anatomy, so that only their look gives them away."""
    whole, is_real = rng.random() < _WHOLE_HEADS, real is not None and rng.random() < _REAL_SHARE
    grid = _around_a_head(rng) if whole else _around_a_piece(rng)
    if real and is_real:
        grid, tissue = real.piece(rng, grid, whole=whole)
    else:
        tissue = head_tissue(rng, grid)
        _add_strands(rng, grid, tissue)
    _add_specks(rng, grid, tissue)
    vessels = _vessels(rng, grid, tissue) if rng.random() > 0.04 else []
    least_outside = np.inf if rng.random() < _BRAIN_ONLY else 3.5
    parts = (_distinct_part(vessel, grid, tissue, least_outside) for vessel in vessels)
    vessels = [part for part in parts if len(part.points)]
    vessels += _carotids(rng, grid, tissue)
    _add_clefts(rng, grid, tissue, vessels)
    # Resampling to a coarse grid leaves thin vessels sharp and beaded. Their label is whole all the same.
    blood, label = draw(vessels, grid, rng.uniform(0.3, 0.6)), draw(vessels, grid, 0.7).label
    flow = np.exp(log_uniform(rng, 0.03, 0.3) * grid.field(rng, rng.uniform(2, 6)))
    cover = blood.cover * tissue.body
    signal = cover + (blood.signal - blood.cover) * flow * tissue.body
    return Scene(grid, tissue, Blood(cover, signal, label & tissue.body), is_real)


def _around_a_head(rng: np.random.Generator) -> Grid:
    spacing, size_mm = rng.uniform(1.3, SPACING_MM[1]), np.array([172, 208, rng.uniform(50, 130)])
    return Grid.around((0, -12, rng.uniform(-20, 45)), np.rint(size_mm / spacing), spacing)


def _around_a_piece(rng: np.random.Generator) -> Grid:
    in_plane = np.clip(log_uniform(rng, 0.26, 2.1), *SPACING_MM)
    thickness = min(in_plane * rng.choice([1, rng.uniform(1, 2.2)]), SPACING_MM[1])
    shape = rng.permutation(list(_SHAPES)[rng.choice(len(_SHAPES), p=list(_SHAPES.values()))])
    # A long axis reaches into the head, and not out into the air.
    centre = _place(rng)
    centre += (BRAIN[0] - centre) * (shape * in_plane / 200).clip(max=1) * (shape > 100)
    return Grid.around(centre, shape, (in_plane, in_plane, thickness))


def _crowd(grid: Grid) -> float:
    """How many vessels cross the grid, for each that crosses a cube of 64 voxels."""
    x, y, z = grid.shape
    return min((x * y + y * z + z * x) / (3 * 64**2), 2.0)


def _distinct_part(vessel: Vessel, grid: Grid, tissue: Tissue, least_outside: float) -> Vessel:
    """Outside the brain a faint vessel looks just like a strand of fat, and in the scalp a wide one too."""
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


def _add_strands(rng: np.random.Generator, grid: Grid, tissue: Tissue) -> None:
    """Tubes of fat, marrow, gland and ear outside the brain, to teach that not every tube is a vessel."""
    outside = ~tissue.brain & (tissue.body | (rng.random() < 0.5))
    places, strands = _points_in(outside, grid), []
    for start in rng.choice(places, min(len(places) // 60, int(rng.integers(30)))) if len(places) else []:
        knots = wander(rng, start, start + rng.normal(0, 9, 3), 10, 0.2)
        radius = log_uniform(rng, 0.6, 2.2) * rng.uniform(0.5, 1.3, 4)
        strands.append(Vessel.through(knots, radius, rng.uniform(0.7, 1.1, 4), grid.spacing.min() / 2))
    drawn = draw(strands, grid)
    share, signal = drawn.cover * outside, drawn.signal * outside
    tissue.water *= 1 - share
    tissue.fat *= 1 - share
    if rng.random() < 0.6:
        tissue.fat += signal
    else:
        tissue.water += signal * rng.uniform(1.2, 2.3)


def _add_specks(rng: np.random.Generator, grid: Grid, tissue: Tissue) -> None:
    """Bright spots and dashes, as noise and ghosts give: a vessel goes on, and they end."""
    count, voxel = int(rng.integers(60) * _crowd(grid)), float(grid.spacing.mean())
    specks = []
    for centre in grid.origin + grid.extent * rng.random((count, 3)):
        points = centre + np.linspace(-1, 1, 7)[:, None] * rng.normal(0, 0.8 * voxel, 3)
        radius, contrast = voxel * rng.uniform(0.6, 1.5), log_uniform(rng, 0.15, 0.7)
        specks.append(Vessel(points, np.full(7, radius), np.full(7, contrast)))
    tissue.water += draw(specks, grid).signal * tissue.body


def _add_clefts(rng: np.random.Generator, grid: Grid, tissue: Tissue, vessels: list[Vessel]) -> None:
    """Most vessels lie in dark fluid, where they show even if they are hardly brighter than brain."""
    clefts = []
    for vessel in vessels:
        is_wide = vessel.radius.max() > 1.5
        if rng.random() < (0.55 if is_wide else 0.35 if grid.spacing.min() < 1 else 0.12):
            every = slice(None, None, 8 if is_wide else 4)
            points = vessel.points[every] + rng.normal(0, 0.7, 3)
            radius = vessel.radius[every] + rng.uniform(0.5, 4 if is_wide else 2)
            clefts.append(Vessel(points, radius, vessel.signal[every]))
    fluid = draw(clefts, grid).cover * tissue.brain
    tissue.water -= fluid * np.maximum(tissue.water - rng.uniform(0.3, 0.9), 0)


def _points_in(region: np.ndarray, grid: Grid) -> np.ndarray:
    return np.argwhere(region[::4, ::4, ::4]) * 4 * grid.spacing + grid.origin


def _place(rng: np.random.Generator) -> np.ndarray:
    direction = unit(rng.normal(size=3))
    places = [
        BRAIN[0] + BRAIN[1] * direction * rng.uniform(0, 0.7),
        BRAIN[0] + BRAIN[1] * direction * rng.uniform(0.85, 1.1),
        BRAIN[0] + BRAIN[1] * direction * rng.uniform(1.1, 1.3),  # The scalp.
        FACE[0] + FACE[1] * direction * rng.uniform(0.2, 0.9),
        EYE + rng.normal((0, -15, 0), 8),
    ]
    return places[rng.choice(5, p=(0.3, 0.3, 0.15, 0.18, 0.07))]


def _vessels(rng: np.random.Generator, grid: Grid, tissue: Tissue) -> list[Vessel]:
    step, voxel = grid.spacing.min() / 2, float(grid.spacing.prod() ** (1 / 3))
    tip = max(0.38, voxel * rng.uniform(0.26, 0.45))
    body, brain = _points_in(tissue.body, grid), _points_in(tissue.brain, grid)
    if not len(body):
        return []
    vessels = []
    for _ in range(rng.integers(1, 3 if voxel < 0.5 else 5)):
        radius = log_uniform(rng, 1.1 * tip, 1.4) if rng.random() < 0.65 else log_uniform(rng, 1.4, 3.5)
        vessels += _trunk(rng, grid, rng.choice(body), radius, step)
    if len(brain) > 200:
        for _ in range(int(rng.uniform(1, 4) * (1 + 2 * voxel**2) * _crowd(grid))):
            vessels += _trunk(rng, grid, rng.choice(brain), tip * rng.uniform(1, 1.5), step)
        for _ in range(
            int(rng.integers(4) * _crowd(grid))
        ):  # Slow blood, as in a small communicating artery.
            slow = _trunk(
                rng, grid, rng.choice(brain), tip * rng.uniform(1, 2.2 if voxel < 0.6 else 1.4), step
            )[0]
            slow.signal = 1 + (slow.signal - 1) * log_uniform(rng, 0.5, 1.4) / (slow.signal - 1).mean()
            vessels.append(slow)
    reach = grid.extent * 0.1
    branches = int(rng.integers(3, 12) * (0.5 + 2 * voxel**2) * _crowd(grid))
    targets = rng.choice(brain if len(brain) > 200 else body, branches)
    vessels += grow(rng, vessels, targets + rng.normal(0, reach, targets.shape), tip_mm=tip, step=step)
    if rng.random() < 0.08:
        vessels += _trunk(rng, grid, rng.choice(body), rng.uniform(3.5, 6), step)
    for vessel in vessels:
        _fade_in_places(rng, vessel, step)
    plant(rng, vessels, grid, stenoses=int(rng.integers(3)), aneurysms=int(rng.integers(3)))
    if rng.random() < (0.7 if voxel < 1.1 else 0.3):
        vessels += _sinus(rng, grid, tissue, step)
    return vessels


def _carotids(rng: np.random.Generator, grid: Grid, tissue: Tissue) -> list[Vessel]:
    """Wide, winding vessels among the bone and fat of the skull base. Their eddies are dim."""
    deep = _points_in(tissue.body & ~tissue.scalp & ~tissue.brain, grid)
    if len(deep) < 200 or rng.random() < 0.55:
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
    radius, contrast = rng.uniform(1.3, 3.8), log_uniform(rng, 1.2, 4)
    strands = []
    for across, depth in ((-0.8, 0.9), (0.8, 0.9), (0, rng.uniform(0.9, 1.9))):
        knots = BRAIN[0] + arc + radius * (aside * across - unit(arc) * depth)
        signal = 1 + contrast * rng.uniform(0.7, 1.2, 12)
        radii = radius * rng.uniform(0.6, 1.1, 12)
        strands.append(Vessel.through(knots + rng.normal(0, 0.2 * radius, knots.shape), radii, signal, step))
    return strands
