"""Where training volumes come from: the user's scans, or an endless stream of phantoms."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from nibabel import Nifti1Image
from torch import Tensor

from angiolift.datasets import SPLIT, Case, Split, load_cases, read_dataset, split_from_lists
from angiolift.errors import InputError
from angiolift.io import affine_mm, voxels
from angiolift.networks import segments_projections
from angiolift.phantoms.stream import PhantomStream, Sample
from angiolift.pipeline.grid import NetworkGrid
from angiolift.pipeline.intensity import measure_levels, normalise
from angiolift.ranks import rank
from angiolift.training.plan import Plan

_VALIDATION_PHANTOMS = 48
_PHANTOM_SPACING_MM = [[0.3] * 3, [1.5] * 3]


@dataclass(frozen=True)
class Example:
    """A normalised RAS volume and its boolean label."""

    image: Tensor
    label: Tensor

    @cached_property
    def vessel_positions(self) -> np.ndarray:
        """Indices into the flattened label."""
        return np.flatnonzero(self.label.numpy())


View = Callable[[Example], Example]


class Source(Protocol):
    """`two_sided` says that labels lie on both sides of the body, so that a mirror image is as true."""

    validation: list[Example]
    spacing_mm: list[list[float]]
    two_sided: bool
    is_drawn: bool  # Each example is made when it is asked for.
    split: Split | None

    def draw(self, index: int, rng: np.random.Generator) -> Example: ...


class Scans:
    """A training set, read and checked once, and held in memory at three bytes a voxel."""

    is_drawn = False

    def __init__(self, split: Split, label_values: list[float] | None, view: View) -> None:
        self.split: Split | None = split
        # The test part is read too, so that every faulty case is listed before training.
        loaded = load_cases(split.cases, _prepare, label_values)[: len(split.train + split.val)]
        training = [example for example, _ in loaded[: len(split.train)]]
        self._training = [view(example) for example in training]
        self.validation = [view(example) for example, _ in loaded[len(split.train) :]]
        if not any(example.label.any() for example in training):
            raise InputError(
                "no scan of the training part has a labelled vessel; check the labels and the split"
            )
        if painted := sum(case.is_painted for case in split.val):
            print(f"{painted} validation labels come from painted MIPs; Dice with them is only a guide.")
        spacings = np.array([spacing for _, spacing in loaded[: len(split.train)]])
        self.spacing_mm = [spacings.min(0).round(4).tolist(), spacings.max(0).round(4).tolist()]
        halves = np.array([[half.sum() for half in e.label.tensor_split(2)] for e in training])
        self.two_sided = bool(np.median(halves.min(1) / halves.sum(1).clip(min=1)) > 0.2)

    def draw(self, index: int, rng: np.random.Generator) -> Example:
        return self._training[rng.integers(len(self._training))]


class Phantoms:
    """Phantoms that are made as training asks for them."""

    spacing_mm = _PHANTOM_SPACING_MM
    is_drawn = True
    two_sided = False  # The stream mirrors them already.
    split: Split | None = None

    def __init__(self, seed: int, rank: int, view: View) -> None:
        self._view = view
        # Stream 0 validates every run, and is never trained on.
        self._stream = PhantomStream(1 + seed + (rank << 32))
        unseen = map(_normalised, map(PhantomStream(0).sample, itertools.count()))
        with_vessels = (example for example in unseen if example.label.sum() >= 100)
        self.validation = list(map(view, itertools.islice(with_vessels, _VALIDATION_PHANTOMS)))

    def draw(self, index: int, rng: np.random.Generator) -> Example:
        return self._view(_normalised(self._stream.sample(index)))


def open_source(
    plan: Plan, network: Any, train: list[dict[str, Any]] | None, val: list[dict[str, Any]] | None
) -> Source:
    """The resumed run's split, or else the lists that MONAI Label gives, the data set, or phantoms."""
    settings, view = plan.settings, partial(_as_seen_by, network)
    if plan.resume and (plan.folder / SPLIT).exists():
        split = read_dataset(plan.folder / SPLIT)
    elif train is not None:
        split = split_from_lists(train, val, seed=settings.seed)
    elif settings.dataset_dir is not None:
        split = read_dataset(Path(settings.dataset_dir), seed=settings.seed)
    else:
        return Phantoms(settings.seed, rank(), view)
    return Scans(split, settings.label_values, view)


def _as_seen_by(network: Any, example: Example) -> Example:
    if segments_projections(network):
        return Example(network.project(example.image), network.project(example.label))
    return example


def _prepare(case: Case, scan: Nifti1Image, label: np.ndarray) -> tuple[Example, np.ndarray]:
    grid = NetworkGrid(scan.shape, affine_mm(scan))
    example = Example(grid.prepare(voxels(scan)).half(), torch.from_numpy(grid.axes.orient(label).copy()))
    return example, grid.axes.spacing


def _normalised(sample: Sample) -> Example:
    levels = measure_levels(sample.image, sample.tissue)
    return Example(normalise(torch.from_numpy(sample.image), levels), torch.from_numpy(sample.label))
