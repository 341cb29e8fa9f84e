"""Our preprocessing steps: dictionary transforms that MONAI's `Compose` takes, but that need no MONAI.

Each reads "image", and "label" if there is one: `(1, X, Y, Z)`. Either both are `MetaTensor`s, or they are
plain and "affine" places them. Plain volumes may be NumPy views, so that orienting copies nothing.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from nibabel.affines import voxel_sizes
from torch import Tensor

from angiolift.errors import InputError
from angiolift.io import RasAxes
from angiolift.io.checks import check_memory
from angiolift.networks.lift.volumes import Volumes
from angiolift.pipeline.intensity import normalise, normalised_values
from angiolift.pipeline.levels import Levels, measure_levels
from angiolift.pipeline.resampling import (
    SpacingRange,
    flip,
    resample,
    resampled_affine,
    same_place,
    shape_within,
)
from angiolift.projection import Geometry, even_angles, projector_for

Item = dict[str, Any]
VOLUMES = ("image", "label")
_BYTES_A_VOXEL = 12  # The resampled volume, the normalised one, and the logits.


class Step(ABC):
    """Returns `MetaTensor`s if it is given them."""

    def __call__(self, data: Mapping[str, Any]) -> Item:
        if "affine" in data:
            return self.apply(dict(data))
        return with_meta(self.apply(plain(data)), data["image"].meta)

    @abstractmethod
    def apply(self, item: Item) -> Item:
        """On plain volumes. It may change `item`, but not the volumes in it."""


class Orientd(Step):
    """Flips and transposes to the nearest RAS order. An oblique scan is not rotated."""

    def apply(self, item: Item) -> Item:
        axes = RasAxes(item["image"].shape[1:], item["affine"])
        oriented = {key: axes.orient(_as_array(item[key][0]))[None] for key in VOLUMES if key in item}
        return item | oriented | {"affine": axes.affine}


class MeasureLevelsd(Step):
    """Adds "levels", for `Normalised`. It comes before resampling, which would blur them.

    A piece of a head may bring a stand-in for the rest, as "whole".
    """

    def __init__(self, method: str = "tissue") -> None:
        self.method = method

    def apply(self, item: Item) -> Item:
        voxels = item.pop("whole") if "whole" in item else _as_array(item["image"][0])
        return item | {"levels": measure_levels(voxels, self.method)}


class Resampled(Step):
    """Resamples each axis whose spacing is outside `spacing_mm` to the nearest end of that range.

    Args:
        spacing_mm: The finest and the coarsest spacing, for each of R, A and S. With None, training takes
            scans as they come, and its model keeps to their range.
    """

    def __init__(self, spacing_mm: SpacingRange | None = None) -> None:
        if spacing_mm is not None:
            check_spacing_range(spacing_mm)
        self.spacing_mm = spacing_mm

    def apply(self, item: Item) -> Item:
        before = tuple(item["image"].shape[1:])
        spacing = voxel_sizes(item["affine"])
        after = before if self.spacing_mm is None else shape_within(before, spacing, self.spacing_mm)
        if after == before:
            return item
        check_memory(_BYTES_A_VOXEL * math.prod(after), f"the scan, resampled to {after} voxels")
        floor = item["levels"].floor if "levels" in item else 0
        image, flipped = _unflipped(item, "image")
        item["image"] = flip(resample(image.float().nan_to_num(floor, floor, floor), after), flipped)[None]
        if "label" in item:
            label, flipped = _unflipped(item, "label")
            item["label"] = flip(resample(label.float(), after) > 0.5, flipped)[None]
        return item | {"affine": resampled_affine(item["affine"], before, after)}


class Normalised(Step):
    """Maps tissue to 0 and air to -1.39, on a logarithmic scale, by the "levels" that were measured."""

    def apply(self, item: Item) -> Item:
        levels, (image, flipped) = self._levels(item), _unflipped(item, "image")
        item["image"] = normalise(image, levels, flipped)[None]
        return item

    def lazily(self, item: Item) -> Volumes:
        """The same image for `lift`, which reads too few of its voxels to wait for them all."""
        image, flipped = _unflipped(item, "image")
        return Volumes(image[None], flipped, partial(normalised_values, levels=self._levels(item)))

    def _levels(self, item: Item) -> Levels:
        if "levels" not in item:
            raise InputError("Normalised needs MeasureLevelsd before it in the preprocessing")
        return item.pop("levels")


class Projectd(Step):
    """Replaces each volume by its stack of MIPs, `(1, width, Z, views)`, for a network that segments MIPs."""

    def __init__(self, views: int) -> None:
        self.angles = even_angles(views)

    def apply(self, item: Item) -> Item:
        for key in item.keys() & VOLUMES:
            volume = as_tensor(item[key])[0]
            projector = projector_for(Geometry(tuple(volume.shape), angles=self.angles), volume.device)
            item[key] = projector.mip(volume.float()).movedim(0, -1).contiguous().to(volume.dtype)[None]
        return item


def check_spacing_range(spacing_mm: SpacingRange) -> None:
    finest, coarsest = spacing_mm
    if len(finest) != 3 or not all(0 < low <= high for low, high in zip(finest, coarsest, strict=True)):
        raise ValueError(f"spacing_mm must be the finest and coarsest of three axes: {spacing_mm}")


def plain(data: Mapping[str, Any]) -> Item:
    """From `MetaTensor`s to plain tensors, with their "affine"."""
    image, label = data["image"], data.get("label", data["image"])
    affine = image.affine.cpu().numpy()
    if label.shape != image.shape or not same_place(label.affine.cpu().numpy(), affine):
        raise InputError(
            "a preprocessing step moves the image but not its label; give it keys: [image, label]"
        )
    return {**data, **{key: data[key].as_tensor() for key in VOLUMES if key in data}, "affine": affine}


def with_meta(item: Item, meta: Mapping[str, Any]) -> Item:
    """The inverse of `plain`."""
    from monai.data import MetaTensor

    placed = {**meta, "affine": torch.from_numpy(item.pop("affine").copy())}
    return item | {key: MetaTensor(as_tensor(item[key]), meta=dict(placed)) for key in VOLUMES if key in item}


def as_tensor(volume: np.ndarray | Tensor) -> Tensor:
    """Without a copy, where torch allows it."""
    if isinstance(volume, Tensor):
        return volume
    is_shareable = min(volume.strides) >= 0 and volume.flags.writeable
    return torch.from_numpy(volume if is_shareable else volume.copy(order="K"))


def _as_array(volume: np.ndarray | Tensor) -> np.ndarray:
    return volume.cpu().numpy() if isinstance(volume, Tensor) else volume


def _unflipped(item: Item, key: str) -> tuple[Tensor, list[int]]:
    """The volume on the item's "device", and the axes yet to be reversed: torch has no reversed views."""
    volume, flipped = item[key][0], []
    if isinstance(volume, np.ndarray):
        flipped = [axis for axis, stride in enumerate(volume.strides) if stride < 0]
        volume = as_tensor(np.flip(volume, tuple(flipped)))
    return volume.to(item.get("device")), flipped
