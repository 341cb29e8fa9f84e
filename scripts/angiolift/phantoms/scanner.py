"""Turn tissue and blood into an image, with a scanner's and a workstation's artefacts."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct

from angiolift.phantoms.grid import along_axes
from angiolift.phantoms.growth import log_uniform
from angiolift.phantoms.tissue import Tissue
from angiolift.phantoms.vessels import Blood

BRAIN_LEVEL = 100


@dataclass(frozen=True)
class Protocol:
    """How a scan is taken. Signals are relative to brain; the defaults are a clean time-of-flight scan."""

    fat: float = -1.3  # Negative when opposed in phase to water, which outlines fat in black.
    background: float = 1.0  # Near 0 in a subtracted contrast scan.
    inflow: float = 1.0  # Scales the contrast of blood.
    noise: float = 0.05
    resolution: tuple[float, ...] = (0.9, 0.9, 0.8)  # The share of k-space acquired; the rest is zero-filled.
    apodisation: float = 0.5  # 0 rings; 1 and over blur.
    slab_slices: int = 48
    seams: float = 0.03
    bias: float = 0.05
    ceiling: float = np.inf
    ripple: float = 0.0  # What lossy compression adds after clipping.
    skull_stripped: bool = False
    noise_gate: float = 0.0  # A workstation may set every value below this to zero.

    @classmethod
    def random(cls, rng: np.random.Generator, spacing: np.ndarray) -> Protocol:
        """Any protocol that the model should cope with. Fine grids are more often interpolated."""
        acquired = rng.uniform(0.4, 0.9) * np.array([1, 1, log_uniform(rng, 1, 2.2)])
        subtracted, saturated = rng.random() < 0.07, rng.random() < 0.15
        ceiling = rng.uniform(1.7, 3) if saturated else np.inf
        fat = min(rng.triangular(0.6, 2.2, 2.8), ceiling * rng.uniform(0.6, 0.85))
        return cls(
            fat=fat * (-1 if rng.random() < 0.7 else 1),
            background=rng.uniform(0, 0.3) if subtracted else 1.0,
            inflow=log_uniform(rng, 0.85, 1.3),
            noise=log_uniform(rng, 0.035, 0.12),
            resolution=tuple(np.clip(spacing / acquired, 0.4, 1)),
            apodisation=rng.uniform(0, 1) * min(acquired[0] / spacing[0], 1) ** 2,
            slab_slices=int(rng.integers(10, 60)),
            seams=rng.uniform(0, 0.2) * (rng.random() < 0.5),
            bias=rng.uniform(0, 0.15),
            ceiling=ceiling,
            ripple=rng.uniform(0, 0.12) * saturated * (rng.random() < 0.7),
            noise_gate=rng.uniform(0.3, 0.6) * (rng.random() < (0.3 if subtracted else 0.03)),
            skull_stripped=rng.random() < 0.1,
        )


def acquire(
    rng: np.random.Generator, tissue: Tissue, blood: Blood, protocol: Protocol
) -> tuple[np.ndarray, np.ndarray]:
    """The float32 magnitude image, and the label of the vessels that remain in it."""
    shape = blood.label.shape
    still = (tissue.water + protocol.fat * tissue.fat) * protocol.background
    signal = still * (1 - blood.cover) + blood.cover + protocol.inflow * (blood.signal - blood.cover)
    x, y, z = np.ix_(*(_coil_profile(rng, n, protocol.bias) for n in shape))
    place_in_slab = (np.arange(shape[2], dtype=np.float32) / protocol.slab_slices + rng.random()) % 1
    signal *= x * y * (z * (1 + protocol.seams * (1 - 2 * place_in_slab)))

    blur = [
        _low_pass(n, share, protocol.apodisation) for n, share in zip(shape, protocol.resolution, strict=True)
    ]
    # Filtering makes a bell curve of uniform noise, which is four times as quick to draw.
    noise = along_axes(rng.random(shape, dtype=np.float32) - 0.5, blur)
    noise *= protocol.noise / noise[::2, ::2].std()
    real, imaginary = along_axes(signal, blur) + noise, np.roll(noise, shape[0] // 2, axis=0)
    image = BRAIN_LEVEL * np.minimum(np.sqrt(real**2 + imaginary**2), protocol.ceiling)
    if protocol.ripple:
        ripple = np.roll(noise, shape[1] // 2, axis=1) * (BRAIN_LEVEL * protocol.ripple / protocol.noise)
        image = np.clip(image + ripple * (image > 0.8 * image.max()), 0, BRAIN_LEVEL * protocol.ceiling)
    image *= image >= BRAIN_LEVEL * protocol.noise_gate
    if protocol.skull_stripped and tissue.brain.mean() > 0.2:
        return image * tissue.brain, blood.label & tissue.brain
    return image, blood.label


def _coil_profile(rng: np.random.Generator, count: int, strength: float) -> np.ndarray:
    phase = np.linspace(0, rng.uniform(1, 5), count, dtype=np.float32) + rng.uniform(0, 2 * np.pi)
    return np.exp(strength * np.sin(phase))


def _low_pass(count: int, share: float, apodisation: float) -> np.ndarray:
    """The matrix that keeps a share of the frequencies along one axis."""
    frequency = np.arange(count) / (count * share)
    window = (frequency < 1) * np.exp(-apodisation * frequency**2)
    basis = dct(np.eye(count), axis=0, norm="ortho")
    return basis.T @ (window[:, None] * basis)
