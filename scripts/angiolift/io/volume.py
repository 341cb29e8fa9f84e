"""Scans and labels in memory: voxels with their place in the patient, and what is known of them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from nibabel.affines import voxel_sizes
from nibabel.nifti1 import Nifti1Header, Nifti1Image

from angiolift.errors import InputError
from angiolift.io.axes import RasAxes
from angiolift.io.geometry import image_of

if TYPE_CHECKING:
    from angiolift.io.dicom.origin import Stack


@dataclass(frozen=True, eq=False, kw_only=True)
class Volume:
    """What scans and labels share."""

    voxels: np.ndarray = field(repr=False)  # 3D, in the file's axis order and in native byte order.
    affine: np.ndarray = field(repr=False)  # From voxel index to RAS millimetres.
    header: Nifti1Header = field(repr=False)  # The qform, sform and unit that files on this grid carry.
    source: str  # What to call it in a message.
    notes: list[str] = field(default_factory=list)  # For the user, on how it was read.
    is_oriented: bool = True  # Whether its file says how the patient lay.
    files: list[Path] = field(default_factory=list, repr=False)  # What was read, and is never overwritten.
    placed_by_itk: np.ndarray | None = field(default=None, repr=False)  # See `itk_affine`.

    @property
    def shape(self) -> tuple[int, ...]:
        return self.voxels.shape

    @property
    def spacing(self) -> np.ndarray:
        """In millimetres, along the stored axes."""
        return voxel_sizes(self.affine)

    @cached_property
    def axes(self) -> RasAxes:
        return RasAxes(self.shape, self.affine)

    @property
    def itk_affine(self) -> np.ndarray:
        """Where 3D Slicer and other ITK programs put it: `affine`, unless a header can be read two ways."""
        return self.affine if self.placed_by_itk is None else self.placed_by_itk

    def on_grid(self, array: np.ndarray) -> Nifti1Image:
        """`array`, uncopied, as a nibabel image with this geometry and nothing else of the file's header."""
        if array.shape != self.shape:
            raise ValueError(f"an array of shape {array.shape} is not on a grid of shape {self.shape}")
        return image_of(array, self.header, self.affine, is_oriented=self.is_oriented)


@dataclass(frozen=True, eq=False, kw_only=True)
class Scan(Volume):
    """One whole, regular 3D volume that is not constant. `read_scan` makes and checks it."""

    modality: str | None = None  # As DICOM states it, such as "MR". Image files state none.
    series: str | None = None  # Which DICOM series it is, in words that tell nothing of the patient.
    stack: Stack | None = None  # Its DICOM frames, to which a SEG refers.


@dataclass(frozen=True, eq=False, kw_only=True)
class Label(Volume):
    """A mask or label, in whole numbers with 0 for background. `read_label` makes and checks it."""

    names: Mapping[int, str] = field(default_factory=dict)  # Of each value, where the file has names.
    covered: tuple[np.ndarray, ...] = field(default=(), repr=False)  # Layers of overlapping segments.

    def vessels(self, values: Collection[float] | None = None) -> np.ndarray:
        """Which voxels are vessel: those of the given values, or else all but zero."""
        if values is not None:
            return np.logical_or.reduce([np.isin(one, list(values)) for one in (self.voxels, *self.covered)])
        vessels = self.voxels != 0
        if vessels.all() and np.ptp(self.voxels):
            raise InputError(f"{self.source}: no voxel is 0, so all would be vessel. Save background as 0.")
        return vessels
