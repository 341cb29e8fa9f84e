"""Where each voxel lands on the detector."""

import math
from dataclasses import dataclass

import numpy as np

from angiolift.errors import InputError


def even_angles(views: int) -> tuple[float, ...]:
    """Degrees, spread evenly over a half turn: the other half shows the same MIPs, mirrored."""
    if not isinstance(views, int) or not 1 <= views <= 180:
        raise InputError(f"views must be a whole number from 1 to 180, not {views}")
    return tuple(180 * view / views for view in range(views))


@dataclass(frozen=True)
class Geometry:
    """Parallel rays through an `(X, Y, Z)` volume, turned about its Z axis.

    At 0° rays run along +Y and the detector along +X; at 90° they run along -X and it along +Y.
    The detector is centred on the volume, and has one row for each Z.

    Args:
        shape: The volume's size in voxels.
        spacing: A voxel's size in millimetres.
        angles: The views, in degrees.
    """

    shape: tuple[int, ...]
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    angles: tuple[float, ...] = even_angles(6)

    def __post_init__(self) -> None:
        for name, kind in (("shape", int), ("spacing", float), ("angles", float)):
            object.__setattr__(self, name, tuple(map(kind, getattr(self, name))))
        if len(self.shape) != 3 or len(self.spacing) != 3 or min(*self.shape, *self.spacing) <= 0:
            raise ValueError(
                f"shape and spacing need three positive values, got {self.shape}, {self.spacing}"
            )
        if not self.angles:
            raise ValueError("a geometry needs at least one angle")

    @property
    def pixel_mm(self) -> float:
        """A detector pixel's width: the coarser in-plane spacing, so that no ray slips between voxels."""
        return max(self.spacing[:2])

    @property
    def diagonal_mm(self) -> float:
        """The longest ray."""
        return math.hypot(self.shape[0] * self.spacing[0], self.shape[1] * self.spacing[1])

    @property
    def width(self) -> int:
        """Detector pixels in a row: enough for the volume at any angle."""
        width = math.ceil(self.diagonal_mm / self.pixel_mm)
        return width + (width - self.shape[0]) % 2  # Pixels then sit on voxel centres at 0°.

    def pixels(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """For each view, the pixel that the columns of voxels at the indices `x` and `y` land on."""
        # The nudge sends voxels that lie on a pixel's edge the same way despite rounding.
        return (self._along(0, x, y) / self.pixel_mm + (self.width / 2 + 1e-6)).astype(np.int64)

    def depths(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """For each view, the millimetres of those columns along the ray, from the volume's centre."""
        return self._along(90, x, y).astype(np.float32)

    def _along(self, degrees: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Millimetres in the direction that is turned by `degrees` from the detector's."""
        angles = np.deg2rad(np.add(self.angles, degrees)).reshape(-1, *[1] * x.ndim)
        x, y = ((index - (self.shape[a] - 1) / 2) * self.spacing[a] for a, index in enumerate((x, y)))
        return (x * np.cos(angles) + y * np.sin(angles)).reshape(len(angles), np.broadcast(x, y).size)
