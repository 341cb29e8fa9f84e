"""Which cases of a labelled set a model is scored on."""

from pathlib import Path

from angiolift.datasets import Case, read_dataset
from angiolift.datasets.datalist import read_datalist
from angiolift.datasets.layouts import _read_folder
from angiolift.errors import InputError, unknown

SPLITS = ("test", "val", "train", "all")


def cases_to_score(dataset: Path, split: str | None = None) -> list[Case]:
    """By default the test part that the set names, or else its validation part, or else all of it."""
    everything = sorted(read_dataset(dataset).cases, key=lambda case: case.image)
    # The parts as given: `read_dataset` would draw its own where there are none.
    train, val, test = (_read_folder if dataset.is_dir() else read_datalist)(dataset, [])
    parts = dict(zip(SPLITS, (test, val, train, everything), strict=True))
    split = split or ("test" if test else "val" if val else "all")
    if split not in parts:
        raise unknown("split", str(split), SPLITS)
    cases = parts[split]
    if not cases:
        raise InputError(f"{dataset}: has no {split} part; leave out --split, or give a run's split.json")
    print(f"Scoring {len(cases)} scans: {'all' if split == 'all' else f'the {split} part'} of {dataset}")
    return cases
