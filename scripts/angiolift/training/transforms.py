"""The transforms that only training needs, and how a run's are put together."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.transforms import Compose, Randomizable, Transform
from torch.nn import functional

from angiolift.errors import InputError
from angiolift.pipeline.levels import AIR
from angiolift.pipeline.steps import Item, Step, as_tensor, plain
from angiolift.training.plan import Plan

# Or CacheDataset would take our steps for random, and cache nothing from the first of them on.
Transform.register(Step)  # type: ignore[type-abstract]

_PADDING = {"image": AIR, "label": 0.0}
_SLACK = 16  # A patch is short of the whole scan by up to one voxel in so many.


def model_preprocessing(plan: Plan, transforms: Sequence[Callable]) -> Compose:
    """The reader, and then the listed steps as the plan has settled them and the model will record them."""
    return Compose([transforms[0], plan.build_preprocessing()])


def flat_compose(transforms: Sequence[Callable]) -> Compose:
    """CacheDataset takes a `Compose` within a `Compose` for random too."""
    return Compose(transforms).flatten()


def check_preprocessed(datasets: Sequence[Any], preprocessing: Compose) -> None:
    """Refuse a dataset that leaves out the preprocessing which the model will record."""
    for dataset in datasets:
        used = flat_compose([getattr(dataset, "transform", preprocessing)]).transforms
        if not all(step in used for step in flat_compose([preprocessing]).transforms):
            raise InputError(
                "a dataset's transform leaves out @preprocessing, so the model would segment otherwise than "
                'it was trained; give it transform: "@train#preprocessing" or "@validate#preprocessing"'
            )


class Compactd(Transform):
    """What a cache need hold, at three bytes a voxel. "vessels" are the label's flat indices."""

    def __call__(self, data: Mapping[str, Any]) -> Item:
        item = data if "affine" in data else plain(data)
        image, label = as_tensor(item["image"]).half().contiguous(), as_tensor(item["label"])
        label = (label if label.dtype == torch.bool else label > 0.5).contiguous()
        return {"image": image, "label": label, "vessels": np.flatnonzero(label.numpy())}


class RandPatchd(Randomizable, Transform):
    """A float32 patch of what `Compactd` gives. Unlike MONAI's croppers, it needs no list of the background.

    Args:
        size: With None, the whole volume.
        on_vessel: The share of patches that lie near a labelled vessel.
        pad: Whether a patch of a smaller volume is padded to `size`.
    """

    def __init__(self, size: Sequence[int] | None, on_vessel: float, pad: bool = False) -> None:
        self.size, self.on_vessel, self.pad = size, on_vessel, pad

    def __call__(self, data: Mapping[str, Any]) -> Item:
        box = self._box(np.array(data["label"].shape[1:]), data["vessels"]) if self.size else ()
        patch = {key: data[key][(slice(None), *box)].to(torch.float32, copy=True) for key in _PADDING}
        if not (self.size and self.pad):
            return patch
        short = np.subtract(self.size, patch["image"].shape[1:])
        margins = [int(side) for missing in short[::-1] for side in (0, missing)]
        return {key: functional.pad(patch[key], margins, value=fill) for key, fill in _PADDING.items()}

    def _box(self, shape: np.ndarray, vessels: np.ndarray) -> tuple[slice, ...]:
        # The slack lets vessels fall anywhere on the network's coarser grids.
        size = np.minimum(np.array(self.size), shape - self.R.randint(shape // _SLACK + 1))
        centre = self.R.randint(shape)
        if self.R.random() < self.on_vessel and vessels.size:
            vessel = np.array(np.unravel_index(self.R.choice(vessels), shape))
            centre = vessel + self.R.randint(-size // 4, size // 4 + 1)
        start = np.clip(centre - size // 2, 0, shape - size)
        return tuple(slice(first, first + length) for first, length in zip(start, size, strict=True))
