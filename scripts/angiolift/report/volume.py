"""A scan and its mask, arranged for drawing."""

from dataclasses import dataclass, replace

import numpy as np
from nibabel import Nifti1Image
from nibabel.affines import apply_affine, from_matvec, voxel_sizes

from angiolift.io import RasAxes, affine_mm, align_to, finite, vessel_voxels, voxels

_PLANES = ((1, 2), (0, 2), (0, 1))


@dataclass(frozen=True)
class Volume:
    """Axes run as near to the patient's right, front and top as the scan's own allow."""

    values: np.ndarray
    mask: np.ndarray
    affine: np.ndarray
    window: tuple[float, float]  # the values shown as black and as white

    @classmethod
    def of(cls, scan: Nifti1Image, mask: Nifti1Image) -> "Volume":
        axes = RasAxes(scan.shape, affine_mm(scan))
        values, marked = axes.orient(finite(voxels(scan))), axes.orient(vessel_voxels(align_to(mask, scan)))
        return cls(values, marked, axes.affine, _window(values.max(axis=2).astype(float)))

    @property
    def spacing(self) -> np.ndarray:
        return voxel_sizes(self.affine)

    @property
    def size_mm(self) -> np.ndarray:
        return self.spacing * self.values.shape

    @property
    def tilt_degrees(self) -> float:
        """The largest angle between one of its axes and the patient's."""
        return float(np.degrees(np.arccos(np.clip(np.diag(self.affine)[:3] / self.spacing, -1, 1))).max())

    def grey(self, projection: np.ndarray) -> np.ndarray:
        black, white = self.window
        return (255 * np.clip((projection - black) / (white - black), 0, 1)).astype(np.uint8)

    def locate(self, positions_ras_mm: np.ndarray) -> np.ndarray:
        """Positions as shares of each side, from 0 to 1."""
        return (apply_affine(np.linalg.inv(self.affine), positions_ras_mm) + 0.5) / self.values.shape

    def around(self, position_ras_mm: np.ndarray, side_mm: float) -> "Volume":
        """A cube, or as much of it as was scanned."""
        centre = np.clip(self.locate(position_ras_mm), 0, 1) * self.values.shape
        half = np.maximum(side_mm / 2 / self.spacing, 1)
        return self._crop(
            np.maximum(np.rint(centre - half), 0).astype(int), np.rint(centre + half).astype(int)
        )

    def rewindowed(self) -> "Volume":
        """White at its own brightest, so that no lumen is saturated. What is faint still looks faint."""
        black, white = self.window
        return replace(self, window=(black, max(float(self.values.max()), 0.6 * white + 0.4 * black)))

    def without_padding(self) -> "Volume":
        brightest = [self.values.max(axis=plane) for plane in _PLANES]
        floor = self.values.min()
        used = [
            np.flatnonzero((peak > floor) | self.mask.any(axis=plane) | (peak.max() == floor))
            for peak, plane in zip(brightest, _PLANES, strict=True)
        ]
        return self._crop(np.array([rows[0] for rows in used]), np.array([rows[-1] + 1 for rows in used]))

    def at_most(self, side: int) -> "Volume":
        """Shrunk by whole factors. Keeping the maximum of each block loses no vessel."""
        values, mask = self.values, self.mask
        factors = -(-np.array(values.shape) // side)
        for axis in np.flatnonzero(factors > 1):
            starts = np.arange(0, values.shape[axis], factors[axis])
            values, mask = (np.maximum.reduceat(array, starts, axis) for array in (values, mask))
        return self._with(values, mask, from_matvec(np.diag(factors), (factors - 1) / 2))

    def _crop(self, low: np.ndarray, high: np.ndarray) -> "Volume":
        box = tuple(map(slice, low, high))
        return self._with(self.values[box], self.mask[box], from_matvec(np.eye(3), low))

    def _with(self, values: np.ndarray, mask: np.ndarray, to_own_indices: np.ndarray) -> "Volume":
        return Volume(values, mask, self.affine @ to_own_indices, self.window)


def _window(projection: np.ndarray) -> tuple[float, float]:
    """From just below the darker tissue to the brightest vessels. Padding does not count."""
    floor = projection.min()
    above = projection[projection > floor]
    if not len(above):
        return floor - 1, floor
    low, high = np.percentile(above, [10, 99.7])
    return (max(floor, low - 0.05 * (high - low)) if high > low else floor), high
