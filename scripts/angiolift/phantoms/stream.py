"""An endless supply of training samples."""

from functools import lru_cache

import numpy as np

from angiolift.phantoms.scanner import BRAIN_LEVEL, Protocol, acquire
from angiolift.phantoms.scene import Scene, random_scene

SIZE = 64
SCANS_PER_SCENE = 8  # Drawing a scene costs several times as much as scanning it.
SCENES_IN_TURN = 12  # Neighbouring samples come from different scenes.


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
        if rng.random() < 0.75:
            _add_air(rng, image, label)
        flips, order = tuple(np.flatnonzero(rng.random(3) < 0.5)), rng.permutation(3)
        return np.flip(image, flips).transpose(order).copy(), np.flip(label, flips).transpose(order).copy()


def _add_air(rng: np.random.Generator, image: np.ndarray, label: np.ndarray) -> None:
    """Blank a margin, so that the sample is normalised as a whole head is. The others pass for tight crops."""
    tissue_share = np.mean(image[::4, ::4, ::4] > 0.3 * BRAIN_LEVEL)
    margin = round(SIZE * (tissue_share - rng.uniform(0.75, 0.85)))
    if margin > 0:
        image[:margin], label[:margin] = 0, False


@lru_cache(maxsize=SCENES_IN_TURN)
def _scene(seed: int, number: int) -> Scene:
    return random_scene(np.random.default_rng([seed, number, 2]), SIZE)
