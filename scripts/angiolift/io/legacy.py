"""The forerunners of Scan and Label, for the modules that still pass nibabel images around."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Image

from angiolift.io.align import moved_onto
from angiolift.io.geometry import storable, to_mm
from angiolift.io.label import as_label, read_label
from angiolift.io.load import load_scan
from angiolift.io.nibabel_images import from_nibabel
from angiolift.io.volume import Volume


def voxels(image: Nifti1Image) -> np.ndarray:
    return storable(np.asarray(image.dataobj))


def affine_mm(image: Nifti1Image) -> np.ndarray:
    return to_mm(image.header) @ (image.header.get_best_affine() if image.affine is None else image.affine)


def vessel_voxels(label: np.ndarray, values: Collection[float] | None = None) -> np.ndarray:
    return label != 0 if values is None else np.isin(label, list(values))


def typed(image: Any) -> Volume:
    if isinstance(image, Volume):
        return image
    if "angiolift" in image.extra:
        return image.extra["angiolift"]
    volume = from_nibabel(image)
    return replace(volume, source=image.extra.get("source", volume.source))


def on_grid_of(scan: Any, array: np.ndarray) -> Nifti1Image:
    return typed(scan).on_grid(array)


def align_to(image: Any, reference: Any) -> np.ndarray:
    return moved_onto(as_label(typed(image)), typed(reference)).voxels


def as_scan(scan: Any, *, series: int | None = None) -> Nifti1Image:
    return load_scan(scan, series=series)


def load_mask(path: Any) -> Nifti1Image:
    label = read_label(path)
    image = label.on_grid(label.voxels)
    image.extra.update(source=label.source, notes=label.notes)
    return image
