"""A whole time-of-flight scan of a head, with the named arteries in their places."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from angiolift.phantoms.grid import Grid
from angiolift.phantoms.growth import grow, unit, wander
from angiolift.phantoms.lesions import plant
from angiolift.phantoms.phantom import Phantom
from angiolift.phantoms.sacs import plant_sacs
from angiolift.phantoms.scanner import Protocol, acquire
from angiolift.phantoms.tissue import BRAIN, head_tissue
from angiolift.phantoms.vessels import Vessel, draw

CENTRE_MM = (0, -12, 4)
EXTENT_MM = np.array([176, 212, 116])

# Each artery of the right side: the artery that it leaves, how far along that, its first and last radius,
# and its course in millimetres.
# fmt: off
ARTERIES: dict[str, tuple[str | None, float, tuple[float, float], list[tuple[int, int, int]]]] = {
    "carotid": (None, 0, (2.6, 1.9), [(30, -6, -75), (30, -8, -52), (28, -6, -38), (16, 4, -31), (13, 6, -20),
                                      (14, 17, -17), (13, 18, -9), (13, 10, -5), (15, 9, 2)]),
    "middle": ("carotid", 1, (1.6, 0.8), [(26, 11, 3), (38, 10, 2), (44, 0, 10), (43, -16, 20),
                                          (49, -36, 28)]),
    "middle, upper": ("middle", 0.27, (1.2, 0.7), [(39, 19, 11), (38, 15, 24), (44, 6, 36)]),
    "middle, lower": ("middle", 0.4, (1.1, 0.7), [(52, -5, 2), (54, -22, 3), (53, -40, 8)]),
    "anterior": ("carotid", 1, (1.3, 0.8), [(8, 13, 4), (4, 19, 7), (4, 32, 14), (4, 35, 28), (4, 20, 40),
                                            (4, -5, 44), (4, -30, 42)]),
    "vertebral": (None, 0, (1.7, 1.5), [(16, -30, -75), (17, -32, -56), (10, -24, -45), (0, -14, -34)]),
    "posterior": ("basilar", 1, (1.3, 0.7), [(9, -7, 0), (18, -16, -2), (19, -31, 1), (12, -48, 6),
                                             (11, -70, 10)]),
    "cerebellar": ("basilar", 0.8, (0.8, 0.6), [(10, -12, -9), (17, -24, -11), (20, -42, -14)]),
}
# fmt: on
BASILAR = [(0, -14, -34), (1, -10, -23), (-1, -8, -12), (0, -8, -2)]


def head_phantom(
    seed: int,
    *,
    spacing: ArrayLike | None = None,
    shape: ArrayLike | None = None,
    stenoses: int = 1,
    aneurysms: int = 1,
    sacs: Sequence[str] = (),
    vessels: bool = True,
    protocol: Protocol | None = None,
) -> Phantom:
    """A head whose three trees (two carotid, one vertebrobasilar) are each connected and do not touch.

    Args:
        spacing: Millimetres, one value or three; 0.6 by default.
        shape: Voxels about the circle of Willis. By default, enough for the whole width of the head.
        stenoses, aneurysms: How many to plant, room allowing. `Phantom.lesions` lists those planted.
        sacs: More aneurysms, by shape: "lobed", "long", "giant" or "fork".
        vessels: False gives tissue alone.
    """
    rng = np.random.default_rng(seed)
    voxel = np.broadcast_to(0.6 if spacing is None else spacing, 3)
    centre = CENTRE_MM if shape is None else (0, 0, -10)
    grid = Grid.around(centre, np.rint(EXTENT_MM / voxel) if shape is None else shape, voxel)
    tree = _arteries(rng, voxel.min() / 2) if vessels else []
    lesions = plant(rng, tree, grid, stenoses=stenoses, aneurysms=aneurysms)
    lesions += plant_sacs(rng, tree, grid, lesions, sacs)
    # Tissue is the costly part of a whole head, and needs no detail below a millimetre.
    coarse = np.maximum(voxel, 1)
    tissue = head_tissue(rng, Grid.around(centre, np.ceil(grid.extent / coarse), coarse)).resampled(
        grid.shape
    )
    image, label = acquire(rng, tissue, draw(tree, grid), protocol or Protocol())
    return Phantom(image, label, grid.affine, lesions)


def _arteries(rng: np.random.Generator, step: float) -> list[Vessel]:
    basilar = Vessel.through(BASILAR, (1.8, 1.6), 5, step)
    trunks = [basilar]
    cerebral: list[Vessel] = []
    for side in (-1, 1):
        named = {"basilar": basilar}
        for name, (parent, along, radii, course) in ARTERIES.items():
            knots = np.array(course) * (side, 1, 1.0)
            knots[:-1] += rng.normal(0, 0.9, (len(knots) - 1, 3)) * np.minimum(abs(knots[:-1, :1]) / 12, 1.5)
            if parent:
                knots = np.vstack(
                    [named[parent].points[round(along * (len(named[parent].points) - 1))], knots]
                )
                knots = np.vstack(
                    [*(wander(rng, a, b, 20, swing=0.12)[:-1] for a, b in pairwise(knots)), knots[-1]]
                )
                knots[2:, 0] = side * np.maximum(side * knots[2:, 0], 2.5)  # Keep off the midline.
            radius = np.array(radii) * rng.uniform(0.92, 1.08)
            named[name] = Vessel.through(knots, radius, 1 + 3 * radius**0.6, step)
            (cerebral if parent else trunks).append(named[name])
    targets = BRAIN[0] + BRAIN[1] * unit(rng.normal(size=(220, 3))) * rng.uniform(0.6, 0.93, (220, 1))
    # A branch that left the default grid and came back would be a piece apart.
    targets = targets[(targets[:, 2] > -15) & (targets[:, 2] < CENTRE_MM[2] + EXTENT_MM[2] / 2 - 8)]
    return trunks + cerebral + grow(rng, cerebral, targets, tip_mm=0.4, step=step, avoid=trunks)
