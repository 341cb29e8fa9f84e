"""The way in for every mask and label."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from nibabel.spatialimages import SpatialImage

from angiolift.io.align import moved_onto
from angiolift.io.label_values import whole_values
from angiolift.io.load import read_volume
from angiolift.io.volume import Label, Volume


def read_label(source: str | Path | SpatialImage | Label, scan: Volume | None = None) -> Label:
    """Read a mask or label, which may be empty, as its editor saved it.

    Classes keep their values. Probabilities, and a label that was blurred by resampling, are cut at one half.

    Args:
        source: An image file, a DICOM SEG, or an image in memory.
        scan: The scan or mask on whose grid to put it, if it is not to stay on its own.

    Raises:
        InputError: It is no mask, or lies on another lattice than `scan`.
    """
    label = source if isinstance(source, Label) else read_volume(source, labelled=scan)
    if not isinstance(label, Label):
        voxels, notes = whole_values(label.voxels, label.source)
        label = as_label(label, voxels=voxels, notes=label.notes + notes)
    return label if scan is None else moved_onto(label, scan)


def as_label(volume: Volume, **changes: Any) -> Label:
    """With its values unchecked."""
    return Label(**{field.name: getattr(volume, field.name) for field in fields(Volume)} | changes)
