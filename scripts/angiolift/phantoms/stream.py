"""An endless supply of training samples."""

from functools import lru_cache

import numpy as np

from angiolift.phantoms.scanner import BRAIN_LEVEL, Protocol, acquire
from angiolift.phantoms.scene import Scene, random_scene

SIZE = 64
SCANS_PER_SCENE = 12  # Drawing a scene costs several times as much as scanning it.
SCENES_IN_TURN = 16  # Neighbouring samples come from different scenes.


class PhantomStream:
    """Cubes of 64 voxels at 0.3 to 1.5 mm. They are quickest when asked for in order."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def sample(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A float32 image with raw intensities and its boolean label, fixed by the seed and the index."""
        turn = index // (SCANS_PER_SCENE * SCENES_IN_TURN)
        scene = _scene(self.seed, turn * SCENES_IN_TURN + index % SCENES_IN_TURN)
        rng = np.random.default_rng([self.seed, index, 1])
        image, label = acquire(rng, scene.tissue, scene.blood, Protocol.random(rng, scene.grid.spacing))
        if rng.random() < 0.85:
            # With some air a sample is normalised as a whole head is. The others pass for tight crops.
            image[0], label[0] = rng.rayleigh(0.05 * BRAIN_LEVEL, image[0].shape), False
        flips, order = tuple(np.flatnonzero(rng.random(3) < 0.5).tolist()), rng.permutation(3)
        return np.flip(image, flips).transpose(order).copy(), np.flip(label, flips).transpose(order).copy()


@lru_cache(maxsize=SCENES_IN_TURN)
def _scene(seed: int, number: int) -> Scene:
    return random_scene(np.random.default_rng([seed, number, 2]), SIZE)
