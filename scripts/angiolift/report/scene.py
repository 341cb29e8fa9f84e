"""A scan and its named mask, arranged for drawing."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes

from angiolift.artery_values import ARTERIES, NOT_CEREBRAL
from angiolift.io import Scan, finite
from angiolift.measure.naming import NamedVoxels

_UNNAMED_COLOUR = (255, 84, 66)


@dataclass(frozen=True)
class Scene:
    """Axes run as near to the patient's right, front and top as the scan's own allow."""

    values: np.ndarray
    affine: np.ndarray
    marked: np.ndarray  # (3, N) indices of the mask's voxels
    arteries: np.ndarray  # (N,) their artery values
    is_oriented: bool = True

    @classmethod
    def of(cls, scan: Scan, named: NamedVoxels | None) -> Scene:
        """`named` is of a mask on the scan's own grid."""
        axes = scan.axes
        marked, arteries = np.empty((3, 0), np.int32), np.empty(0, np.uint8)
        if named is not None:
            marked, arteries = np.array(named.places, np.int32), named.values
        return cls(axes.orient(finite(scan.voxels)), axes.affine, marked, arteries, scan.is_oriented)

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

    @property
    def is_named(self) -> bool:
        return bool((self.arteries != NOT_CEREBRAL).any())

    @property
    def colours(self) -> dict[int, tuple[int, int, int]]:
        if self.is_named:
            return {value: artery.colour for value, artery in ARTERIES.items()}
        return {NOT_CEREBRAL: _UNNAMED_COLOUR}

    def locate(self, positions_ras_mm: np.ndarray | list[float]) -> np.ndarray:
        """Positions as indices, with fractions."""
        return apply_affine(np.linalg.inv(self.affine), positions_ras_mm)
