"""Recognise how a training set is laid out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from angiolift.datasets.cases import Case, load_cases
from angiolift.datasets.datalist import cases_from, read_datalist
from angiolift.datasets.folders import read_folder
from angiolift.datasets.pairing import pair_by_name
from angiolift.datasets.parts import Parts
from angiolift.datasets.split import Split, complete_split
from angiolift.errors import InputError, refuse
from angiolift.io import find_masks


def read_dataset(path: str | Path, *, seed: int = 0) -> Split:
    """List a set's cases, from a folder or a datalist. A given split is honoured, else `seed` makes one.

    Only names are read here: `load_cases` checks the contents.
    """
    faults: list[str] = []
    return _checked(complete_split(*given_parts(Path(path), faults), seed), faults, path)


def given_parts(path: Path, faults: list[str]) -> Parts:
    """The training, validation and test cases as the set states them; None for a part that it leaves open."""
    if not path.exists():
        raise InputError(f"{path}: no such folder or datalist. Check the path.")
    return read_folder(path, faults) if path.is_dir() else read_datalist(path, faults)


def split_from_lists(
    train: Sequence[Mapping[str, Any]], val: Sequence[Mapping[str, Any]] | None = None, *, seed: int = 0
) -> Split:
    """A split from {"image": ..., "label": ...} entries. With no `val`, it is drawn from `train`."""
    faults: list[str] = []
    train_cases = cases_from(list(train), Path(), "training", faults)
    val_cases = cases_from(list(val), Path(), "validation", faults) if val else None
    return _checked(complete_split(train_cases, val_cases, [], seed), faults, "the list of scans")


def pair_masks(masks: str | Path, labels: str | Path) -> list[Case]:
    """Each mask, as a case's `image`, with the label of its name. Two files are one pair."""
    masks, labels = Path(masks), Path(labels)
    faults = [
        f"{path}: no such file or folder. Check the path." for path in (masks, labels) if not path.exists()
    ]
    refuse(faults)
    if labels.is_file():
        if masks.is_dir():
            raise InputError(f"{labels}: one label for a folder of masks. Give two files or two folders.")
        return cases_from([{"image": masks, "label": labels}], Path(), str(masks), faults)
    files, folder = (find_masks(masks), masks) if masks.is_dir() else ([masks], masks.parent)
    if not files:
        raise InputError(f"{masks}: holds no masks. Give the folder that they were written to.")
    cases = pair_by_name(files, folder, labels, faults)
    refuse(faults)
    return cases


def _checked(split: Split, faults: list[str], source: object) -> Split:
    faults += split.shared_files()
    if faults:
        # The set is refused anyway, so open the rest too and list all that is wrong at once.
        load_cases(split.cases, lambda *_: None, known_faults=faults)
    if not split.cases:
        raise InputError(f"{source}: the set is empty. Give at least one scan with its label.")
    return split
