"""A model's preprocessing, built from its description: steps by name, with plain arguments."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from angiolift.errors import InputError
from angiolift.networks.lift.volumes import Volumes
from angiolift.pipeline.levels import Levels
from angiolift.pipeline.resampling import SpacingRange
from angiolift.pipeline.steps import (
    Item,
    MeasureLevelsd,
    Normalised,
    Orientd,
    Projectd,
    Resampled,
    Step,
    as_tensor,
    plain,
    with_meta,
)

Described = dict[str, Any]  # {"_target_": name, argument: value, ...}, as in a config.

OUR_STEPS = {step.__name__: step for step in (Orientd, MeasureLevelsd, Resampled, Normalised, Projectd)}
# MONAI's other transforms read or write files, or call what their arguments name.
_MONAI_MODULES = [f"monai.transforms.{kind}.dictionary" for kind in ("intensity", "spatial", "croppad")]
_MONAI_UTILITIES = ("EnsureTyped", "Identityd")


class Preprocessing(Step):
    """All the steps between reading a scan and the network.

    Args:
        steps: Ours, or MONAI's dictionary transforms of intensity, space and cropping.
        spacing_mm: The range for a `Resampled` that has none of its own.
    """

    def __init__(self, steps: Sequence[Described], spacing_mm: SpacingRange | None = None) -> None:
        self.steps = [_build(dict(step)) for step in steps]
        for step in self.steps:
            if isinstance(step, Resampled) and step.spacing_mm is None:
                step.spacing_mm = spacing_mm

    def apply(self, item: Item) -> Item:
        return _through(self.steps, item)

    def lazily(self, item: Item) -> tuple[Volumes, np.ndarray, Levels | None]:
        """The image as `lift` reads it, its affine, and its levels if they were measured by `texture`."""
        match self.steps:
            case [Orientd(), MeasureLevelsd(method=method), Resampled(), Normalised() as last]:
                item = _through(self.steps[:-1], item)
                levels = item["levels"] if method == "texture" else None
                return last.lazily(item), item["affine"], levels
        item = self.apply(item)
        return Volumes(as_tensor(item["image"]).to(item.get("device"), torch.float32)), item["affine"], None


def _through(steps: Sequence[Callable[..., Item]], item: Item) -> Item:
    for step in steps:
        item = step.apply(item) if isinstance(step, Step) else plain(step(with_meta(item, {})))
    return item


def _build(arguments: Described) -> Callable[..., Item]:
    name = arguments.pop("_target_")
    try:
        if name in OUR_STEPS:
            return OUR_STEPS[name](**arguments)
        step = _monai_transform(name)(**arguments)
    except TypeError as error:
        raise InputError(f"the preprocessing step {name} does not take these arguments: {error}") from None
    if "image" not in step.keys or getattr(step, "source_key", "image") != "image":
        raise InputError(f"the preprocessing step {name} must work on the key image: a new scan has no label")
    step.allow_missing_keys = True
    return step


def _monai_transform(name: str) -> type:
    from monai import transforms

    found = getattr(transforms, name, None)
    if isinstance(found, type) and issubclass(found, transforms.RandomizableTrait):
        raise InputError(
            f"{name} is random, so masks would not repeat; add it to train#preprocessing instead"
        )
    if getattr(found, "__module__", None) not in _MONAI_MODULES and name not in _MONAI_UTILITIES:
        raise InputError(
            f"{name} cannot be a step of a model's preprocessing; use angiolift's steps, or MONAI's "
            "dictionary transforms of intensity, space and cropping"
        )
    assert found is not None
    return found
