"""An endless supply of training samples."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from angiolift.phantoms.exports import Export
from angiolift.phantoms.growth import log_uniform
from angiolift.phantoms.real_tissue import RealHead
from angiolift.phantoms.scanner import BRAIN_LEVEL, Protocol, acquire
from angiolift.phantoms.scene import Scene, random_scene, random_shape

SCANS_PER_SCENE = 12  # Drawing a scene costs several times as much as scanning it.
SCENES_IN_TURN = 48  # Neighbouring samples come from different scenes.
_TIGHT_CROPS = 0.15


class Sample(NamedTuple):
    """A float32 image with raw intensities, and its boolean label.

    Its levels are to be measured on `whole`: the image itself, or a stand-in for the head around it.
    """

    image: np.ndarray
    label: np.ndarray
    whole: np.ndarray


class PhantomStream:
    """Heads and pieces of heads at 0.3 to 1.5 mm. They are quickest when asked for in order.

    Args:
        real: Most scenes then have its tissue and vessels.
        batch_size: So many samples in a row have one shape.
    """

    def __init__(self, seed: int, real: RealHead | None = None, batch_size: int = 1) -> None:
        self.seed, self.real, self.batch_size = seed, real, batch_size
        self._scenes: dict[tuple[int, int], tuple[int, Scene]] = {}

    def sample(self, index: int) -> Sample:
        """The same for the same seed and index."""
        batch, member = divmod(index, self.batch_size)
        scene = self._scene(batch, member)
        rng = np.random.default_rng([self.seed, index, 1])
        protocol = _raw_protocol(rng, scene)
        image, label = acquire(rng, scene.tissue, scene.blood, protocol)
        export = Export.random(rng) if protocol.background == 1 else Export(cut=protocol.noise_gate)
        # A coil or a ramp along the slab makes one part of a head brighter than another.
        shade = log_uniform(rng, 0.45, 2) if rng.random() < 0.1 else log_uniform(rng, 0.82, 1.3)
        is_measured_alone = protocol.background < 1 or rng.random() < _TIGHT_CROPS
        if is_measured_alone or export.cut:
            shade = 1
        elif export.ceiling < np.inf:
            shade = min(shade * (rng.uniform(1, 1.5) if rng.random() < 0.35 else 1), export.ceiling / 1.15)
        image = export.apply(rng, image * (shade / BRAIN_LEVEL))
        if export.cut or export.subtracted:  # Nothing could find what was set to zero.
            label = label & (image > 0)
        flips = tuple(np.flatnonzero(rng.random(3) < 0.5).tolist())
        order = np.random.default_rng([self.seed, batch, 3]).permutation(3)
        image, label = (np.flip(volume, flips).transpose(order).copy() for volume in (image, label))
        return Sample(image, label, image if is_measured_alone else export.apply(rng, _head(rng, protocol)))

    def _scene(self, batch: int, member: int) -> Scene:
        rounds, place = divmod(batch, SCENES_IN_TURN)
        # Scenes are renewed at different times, so that drawing them never holds up many batches in a row.
        number = (rounds + place) // SCANS_PER_SCENE * SCENES_IN_TURN + place
        kept = self._scenes.get((place, member))
        if kept is None or kept[0] != number:
            shape = random_shape(np.random.default_rng([self.seed, number, 4]))
            rng = np.random.default_rng([self.seed, number, 2, member])
            kept = self._scenes[place, member] = number, random_scene(rng, shape, self.real)
        return kept[1]


def _raw_protocol(rng: np.random.Generator, scene: Scene) -> Protocol:
    """Clipping and cuts are left to the export, and spare no fat."""
    protocol = Protocol.random(rng, scene.grid.spacing)
    return replace(
        protocol,
        fat=float(np.copysign(rng.triangular(0.6, 1.7, 2.6), 1 if scene.is_real else protocol.fat)),
        inflow=log_uniform(rng, 0.8, 1.35),
        noise=log_uniform(rng, 0.02 if scene.is_real else 0.035, 0.13),
        ceiling=np.inf,
        ripple=0,
        noise_gate=protocol.noise_gate * (protocol.background < 1),
    )


def _head(rng: np.random.Generator, protocol: Protocol) -> np.ndarray:
    """Air, brain, fat and blood in a head's shares. In a piece of scalp, fat would be taken for tissue."""
    spread = np.hypot(protocol.noise * rng.uniform(0.9, 1.3), rng.uniform(0.01, 0.08))
    head = np.exp(spread * rng.standard_normal((32, 32, 16), dtype=np.float32), dtype=np.float32)
    head[:16, :16] = head[16:, 16:] = rng.rayleigh(protocol.noise, (16, 16, 16))
    head[31, :16] *= abs(protocol.fat) * rng.uniform(0.5, 1)
    head[0:3, 28:] *= np.linspace(1.2, 1 + 4 * protocol.inflow * log_uniform(rng, 0.75, 1.3), 16)
    return head
