"""An endless supply of training samples."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from angiolift.phantoms.scanner import BRAIN_LEVEL, Protocol, acquire
from angiolift.phantoms.scene import Scene, random_scene

SIZE = 64
SCANS_PER_SCENE = 12  # Drawing a scene costs several times as much as scanning it.
SCENES_IN_TURN = 16  # Neighbouring samples come from different scenes.


class Sample(NamedTuple):
    """A float32 image with raw intensities, and its boolean label.

    `tissue` is the level that the whole head around the cube would show. None leaves it to be measured.
    """

    image: np.ndarray
    label: np.ndarray
    tissue: float | None


class PhantomStream:
    """Cubes of 64 voxels at 0.3 to 1.5 mm. They are quickest when asked for in order."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def sample(self, index: int) -> Sample:
        """The same for the same seed and index."""
        turn = index // (SCANS_PER_SCENE * SCENES_IN_TURN)
        scene = _scene(self.seed, turn * SCENES_IN_TURN + index % SCENES_IN_TURN)
        rng = np.random.default_rng([self.seed, index, 1])
        protocol = Protocol.random(rng, scene.grid.spacing)
        image, label = acquire(rng, scene.tissue, scene.blood, protocol)
        tissue = None
        if rng.random() < 0.85:
            # With some air a sample has a whole head's floor. The others pass for tight crops.
            image[0], label[0] = rng.rayleigh(0.05 * BRAIN_LEVEL, image[0].shape), False
            # Measured in a cube of scalp, tissue would be fat, and bright fat would never be seen.
            if protocol.background == 1 and rng.random() < 0.8:
                tissue = BRAIN_LEVEL * rng.uniform(0.8, 1.15)
        flips, order = tuple(np.flatnonzero(rng.random(3) < 0.5).tolist()), rng.permutation(3)
        image, label = (np.flip(volume, flips).transpose(order).copy() for volume in (image, label))
        return Sample(image, label, tissue)


@lru_cache(maxsize=SCENES_IN_TURN)
def _scene(seed: int, number: int) -> Scene:
    return random_scene(np.random.default_rng([seed, number, 2]), SIZE)
