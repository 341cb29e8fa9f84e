"""A synthetic scan with its truth."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from nibabel import Nifti1Image


@dataclass(frozen=True)
class Lesion:
    """A planted lesion. `diameter_mm` is the narrowest lumen of a stenosis, or the sac of an aneurysm."""

    kind: Literal["stenosis", "aneurysm"]
    position_ras_mm: tuple[float, ...]
    vessel_diameter_mm: float
    diameter_mm: float
    heading: tuple[float, ...]  # The vessel's direction there, as a unit vector.


@dataclass(frozen=True)
class Phantom:
    """A float32 image and a boolean label, both with RAS axes."""

    image: np.ndarray
    label: np.ndarray
    affine: np.ndarray
    lesions: list[Lesion]

    def scan(self) -> Nifti1Image:
        """The image, as `load_scan` would give it."""
        return self._nifti(self.image)

    def mask(self) -> Nifti1Image:
        """The label, as `segment` would give it."""
        return self._nifti(self.label.astype(np.uint8))

    def _nifti(self, array: np.ndarray) -> Nifti1Image:
        image = Nifti1Image(array, self.affine)
        image.set_qform(self.affine, code="scanner")
        image.header.set_xyzt_units("mm")
        return image
