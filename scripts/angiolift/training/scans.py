"""The user's scans: which they are, whether they are sound, and what a model can learn from them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from angiolift.datasets import SPLIT, Case, Split, load_cases, read_dataset, split_from_lists
from angiolift.datasets.datalist import cases_from
from angiolift.errors import InputError, refuse
from angiolift.io import Scan
from angiolift.pipeline.description import ModelInfo
from angiolift.pipeline.doubts import verdict_on
from angiolift.training.phantoms import PHANTOM_SPACING_MM, held_out_phantoms
from angiolift.training.plan import Plan, resumed_folder
from angiolift.training.settings import checked

Entries = Sequence[Mapping[str, Any]]  # A MONAI datalist's {"image": ..., "label": ...}.

_LEAST_SIDE_SHARE = 0.2  # Of a label's voxels, on the side of the body that has fewer.
_AIR_HOUNSFIELD, _LEAST_AIR_SHARE = (-1100, -900), 0.02


@dataclass(frozen=True)
class Survey:
    """What a run's sources hold.

    Args:
        split: The scans, as the run records them. None on phantoms alone.
        info: The description of a model that has learnt from them.
        two_sided: Labels lie on both sides of the body, so that a mirror image is as true.
    """

    split: Split | None
    info: ModelInfo
    two_sided: bool


class _Traits(NamedTuple):
    spacing: np.ndarray
    modality: str
    is_mra: bool
    side_counts: list[int]


def find_split(
    dataset_dir: str | os.PathLike[str] | None,
    datalist: Entries | None,
    seed: Any,
    output_dir: str | os.PathLike[str] | None,
    resume: bool | str,
) -> Split:
    """The resumed run's, or else that of the list or the data set. With none of them it is empty."""
    seed = checked("seed", seed or 0)
    if (folder := resumed_folder(output_dir, resume)) and (folder / SPLIT).exists():
        return read_dataset(folder / SPLIT)
    if datalist is None:
        return read_dataset(Path(dataset_dir).resolve(), seed=seed) if dataset_dir else Split([])
    if dataset_dir:
        raise InputError("--dataset_dir and --datalist both give the scans; leave out one")
    return split_from_lists(datalist, seed=seed)


def entries_of(cases: Sequence[Case]) -> Entries:
    return [{"name": case.name, "image": case.image, "label": case.label} for case in cases]


def validation_entries(plan: Plan, cases: Sequence[Case], phantoms: int) -> Entries:
    """Phantoms validate only a run that has no scans."""
    return entries_of(cases) if plan.has_scans else held_out_phantoms(phantoms)


def survey(plan: Plan, train: Entries, val: Entries, test: list[Case]) -> Survey:
    """Reads every case, those for testing too, so that all faulty ones are listed before training."""
    if not plan.has_scans:
        return Survey(None, plan.describe(PHANTOM_SPACING_MM, True, ["MR"]), two_sided=False)
    faults: list[str] = []
    split = Split(
        cases_from(list(train), Path(), "training", faults),
        cases_from(list(val), Path(), "validation", faults),
        test,
    )
    refuse(faults)
    traits = load_cases(split.cases, _traits, plan.settings.label_values)[: len(split.train)]
    sides = np.array([each.side_counts for each in traits])
    if not sides.any():
        raise InputError("no scan of the training part has a labelled vessel; check the labels and the split")
    if painted := sum(case.is_painted for case in split.val):
        print(f"{painted} validation labels come from painted MIPs; Dice with them is only a guide.")

    spacings = np.array(
        [each.spacing for each in traits] + (PHANTOM_SPACING_MM if plan.phantom_share else [])
    )
    info = plan.describe(
        [spacings.min(0).round(4).tolist(), spacings.max(0).round(4).tolist()],
        all(each.is_mra for each in traits),
        sorted({each.modality for each in traits} | ({"MR"} if plan.phantom_share else set())),
    )
    return Survey(split, info, bool(np.median(sides.min(1) / sides.sum(1).clip(min=1)) > _LEAST_SIDE_SHARE))


def _traits(_case: Case, scan: Scan, label: np.ndarray) -> _Traits:
    modality = scan.modality or ("CT" if _is_in_hounsfield_units(scan) else "MR")
    is_mra = modality == "MR" and verdict_on(scan, label).refusal is None
    halves = np.array_split(scan.axes.orient(label), 2)
    return _Traits(scan.axes.spacing, modality, is_mra, [int(np.count_nonzero(half)) for half in halves])


def _is_in_hounsfield_units(scan: Scan) -> bool:
    """Image files state no modality."""
    sample, (lowest, highest) = scan.voxels[::4, ::4, ::4], _AIR_HOUNSFIELD
    has_air = np.mean((sample > lowest) & (sample < highest)) > _LEAST_AIR_SHARE
    # An MR scan may be padded with such a value, but has no other below zero.
    return bool(has_air and np.ptp(sample[sample < 0]) > 0)
