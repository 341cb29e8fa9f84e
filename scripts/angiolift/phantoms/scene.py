"""A random head or piece of one, crowded with vessels of every kind: what the shipped model is trained on."""

from dataclasses import dataclass

import numpy as np

from angiolift.phantoms.decoys import add_clefts, add_specks, add_strands
from angiolift.phantoms.grid import Grid
from angiolift.phantoms.growth import log_uniform, unit
from angiolift.phantoms.random_vessels import carotids, distinct_part, random_vessels
from angiolift.phantoms.real_tissue import RealHead
from angiolift.phantoms.tissue import BRAIN, EYE, FACE, Tissue, head_tissue
from angiolift.phantoms.vessels import Blood, draw

SPACING_MM = (0.3, 1.5)
_WHOLE_HEADS = 0.06
_REAL_SHARE = 0.6
_BRAIN_ONLY = 0.5  # Vessels are rare in scalp and face, and the network should expect that.
# Slabs and bars give the whole-scan views the widths and depths of a scan, at the cost of a cube.
_SHAPES = {
    (64, 64, 64): 0.47,
    (96, 96, 48): 0.15,
    (128, 128, 24): 0.2,
    (224, 48, 32): 0.12,
    (160, 160, 36): 0.06,
}
_HEAD_VOXELS = (124, 148)


@dataclass
class Scene:
    grid: Grid
    tissue: Tissue
    blood: Blood
    is_real: bool


def random_shape(rng: np.random.Generator) -> tuple[int, ...]:
    """That of a whole head, or of a piece."""
    if rng.random() < _WHOLE_HEADS:
        return (*_HEAD_VOXELS, int(rng.integers(36, 90)))
    return tuple(rng.permutation(list(_SHAPES)[rng.choice(len(_SHAPES), p=list(_SHAPES.values()))]).tolist())


def random_scene(rng: np.random.Generator, shape: tuple[int, ...], real: RealHead | None = None) -> Scene:
    """Drawn vessels ignore anatomy, so that only their look gives them away."""
    whole, is_real = shape[:2] == _HEAD_VOXELS, real is not None and rng.random() < _REAL_SHARE
    grid = _around_a_head(rng, shape) if whole else _around_a_piece(rng, np.array(shape))
    if real and is_real:
        grid, tissue, own = real.piece(rng, grid, whole=whole)
    else:
        tissue, own = head_tissue(rng, grid), draw([], grid)
        add_strands(rng, grid, tissue)
    add_specks(rng, grid, tissue)
    vessels = random_vessels(rng, grid, tissue) if rng.random() > (0.25 if is_real else 0.04) else []
    least_outside = np.inf if rng.random() < _BRAIN_ONLY else 3.5
    parts = (distinct_part(vessel, grid, tissue, least_outside) for vessel in vessels)
    vessels = [part for part in parts if len(part.points)]
    if rng.random() < (0.2 if is_real else 0.5):
        vessels += carotids(rng, grid, tissue)
    add_clefts(rng, grid, tissue, vessels)
    # Resampling to a coarse grid leaves thin vessels sharp and beaded. Their label is whole all the same.
    blood, label = draw(vessels, grid, rng.uniform(0.3, 0.6)), draw(vessels, grid, 0.7).label
    flow = np.exp(log_uniform(rng, 0.03, 0.3) * grid.field(rng, rng.uniform(2, 6)))
    cover = blood.cover * tissue.body
    signal = cover + (blood.signal - blood.cover) * flow * tissue.body
    signal += own.signal * (1 - cover)
    return Scene(grid, tissue, Blood(cover, signal, label & tissue.body | own.label), is_real)


def _around_a_head(rng: np.random.Generator, shape: tuple[int, ...]) -> Grid:
    return Grid.around((0, -12, rng.uniform(-20, 45)), shape, rng.uniform(1.3, SPACING_MM[1]))


def _around_a_piece(rng: np.random.Generator, shape: np.ndarray) -> Grid:
    in_plane = np.clip(log_uniform(rng, 0.26, 2.1), *SPACING_MM)
    thickness = min(in_plane * rng.choice([1, rng.uniform(1, 2.2)]), SPACING_MM[1])
    # A long axis reaches into the head, and not out into the air.
    centre = _place(rng)
    centre += (BRAIN[0] - centre) * (shape * in_plane / 200).clip(max=1) * (shape > 100)
    return Grid.around(centre, shape, (in_plane, in_plane, thickness))


def _place(rng: np.random.Generator) -> np.ndarray:
    direction = unit(rng.normal(size=3))
    places = [
        BRAIN[0] + BRAIN[1] * direction * rng.uniform(0, 0.7),
        BRAIN[0] + BRAIN[1] * direction * rng.uniform(0.85, 1.1),
        BRAIN[0] + BRAIN[1] * direction * rng.uniform(1.1, 1.3),  # The scalp.
        FACE[0] + FACE[1] * direction * rng.uniform(0.2, 0.9),
        EYE + rng.normal((0, -15, 0), 8),
    ]
    return places[rng.choice(5, p=(0.25, 0.45, 0.12, 0.14, 0.04))]
