"""What workstations and scripts do to a scan before people keep it."""

from dataclasses import dataclass

import numpy as np

from angiolift.phantoms.grid import along_axes
from angiolift.phantoms.growth import log_uniform


@dataclass(frozen=True)
class Export:
    """The changes, in the order that they are made. Levels are in units of brain; the defaults do nothing."""

    ceiling: float = np.inf
    ripple: float = 0.0  # What lossy compression adds near the ceiling.
    background_voxels: float = 0.0  # The width of the blur that is subtracted.
    subtracted: float = 0.0
    signed: bool = False  # Whether a subtraction keeps what falls below zero.
    cut: float = 0.0  # Values below it become zero.
    gamma: float = 1.0

    @classmethod
    def random(cls, rng: np.random.Generator) -> Export:
        kind = rng.choice(
            ["raw", "clipped", "zeroed", "flattened", "lowered"], p=[0.32, 0.41, 0.14, 0.1, 0.03]
        )
        if kind == "clipped":
            return cls(
                ceiling=1 + log_uniform(rng, 0.17, 1.8),
                ripple=rng.uniform(0, 0.1) * (rng.random() < 0.4),
                subtracted=rng.uniform(0, 0.7) * (rng.random() < 0.12),
                gamma=log_uniform(rng, 0.4, 2.5) if rng.random() < 0.1 else 1,
            )
        if kind == "zeroed":
            return cls(cut=rng.triangular(0.3, 1.25, 1.8))
        if kind == "flattened":
            return cls(background_voxels=log_uniform(rng, 2.5, 12), signed=rng.random() < 0.2)
        if kind == "lowered":
            return cls(subtracted=rng.uniform(0.5, 1.2))
        return cls(gamma=log_uniform(rng, 0.35, 3) if rng.random() < 0.15 else 1)

    def apply(self, rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
        if self.ceiling < np.inf:
            image = np.minimum(image, self.ceiling)
        if self.ripple:
            ripple = (rng.random(image.shape, dtype=np.float32) - 0.5) * (2 * self.ripple * self.ceiling)
            image = np.minimum(image + ripple * (image > 0.85 * self.ceiling), self.ceiling)
        if self.background_voxels:
            image = image - along_axes(image, [_blur(size, self.background_voxels) for size in image.shape])
        if self.subtracted:
            image = image - self.subtracted
        if self.signed:
            return image
        image = image * (image > self.cut)
        return image if self.gamma == 1 else image**self.gamma


def _blur(count: int, width: float) -> np.ndarray:
    distance = abs(np.arange(count) - np.arange(count)[:, None]) / width
    weights = np.exp(-0.5 * distance**2) * (distance < 4)
    return weights / weights.sum(axis=1, keepdims=True)
