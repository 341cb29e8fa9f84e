"""A training set as folders, and the split that their names state."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from angiolift.datasets.cases import Case
from angiolift.datasets.datalist import entries_by_part, read_datalist, read_json
from angiolift.datasets.pairing import pair_by_name
from angiolift.datasets.parts import PART_NAMES, TEST, TRAINING, VALIDATION, Parts, part_named
from angiolift.errors import InputError
from angiolift.io import find_masks, find_scans
from angiolift.io.names import is_hidden

_NNUNET_SPLITS = "splits_final.json"


def read_folder(root: Path, faults: list[str]) -> Parts:
    """The training, validation and test cases; None for a part that the folders leave open."""
    own, decathlons = root / "datalist.json", root / "dataset.json"
    if own.is_file():
        return read_datalist(own, faults)
    # The dataset.json of nnU-Net or the Decathlon gives no split, and says less than the folders do.
    if decathlons.is_file() and any(map(entries_by_part(decathlons).get, (VALIDATION, TEST))):
        return read_datalist(decathlons, faults)
    folders = _part_folders(root)
    if not folders:
        if decathlons.is_file():
            return read_datalist(decathlons, faults)
        raise InputError(
            f"{root}: no training set found. Put scans in images/ and labels of the same names in labels/, "
            "or give a Decathlon or nnU-Net folder, or a datalist."
        )
    cases = {part: _pairs(*pair, faults) for part, pair in folders.items()}
    train, val, test = cases.get(TRAINING, []), cases.get(VALIDATION) or None, cases.get(TEST) or None
    if val is None and (root / _NNUNET_SPLITS).is_file():
        return *_first_fold(root / _NNUNET_SPLITS, train), test
    # Who made a folder named for training has set their test scans aside already, if they want any.
    is_parted = TRAINING in folders and folders[TRAINING][0].parent != root
    return train, val, test or ([] if is_parted else None)


def _part_folders(root: Path) -> dict[str, tuple[Path, Path]]:
    """The folders of each part's images and labels."""
    parts: dict[str, tuple[Path, Path]] = {}
    for word, images, labels in _image_folders(root):
        part = part_named(word) if word else TRAINING
        if part in (None, TEST) and not labels.is_dir():
            continue  # Nothing here can be learnt from or scored.
        if part is None or part in parts:
            raise InputError(
                f"{images}: unclear which part of the set this is. Keep one folder each for {PART_NAMES}, "
                "and move the others out."
            )
        parts[part] = images, labels
    return parts


def _image_folders(root: Path) -> Iterator[tuple[str, Path, Path]]:
    """Any word for the part, as in `imagesTr`, `images/train` or `train/images`, and the two folders."""
    folders = _folders_in(root)
    for name, folder in folders.items():
        inner = _folders_in(folder)
        if ending := re.fullmatch(r"images([ _-]?(.*))", name):
            labels = folders.get(f"labels{ending[1]}", root / f"labels{folder.name[len('images') :]}")
            if not ending[1] and any(map(part_named, inner)):
                yield from _nested(folder, labels)
            else:
                yield ending[2], folder, labels
        elif "images" in inner:
            yield name, inner["images"], inner.get("labels", folder / "labels")
        elif part_named(name) in (TRAINING, VALIDATION) and find_scans(folder):
            raise InputError(
                f"{folder}: has no images/ folder. Put its scans there, and their labels in labels/."
            )


def _nested(images: Path, labels: Path) -> Iterator[tuple[str, Path, Path]]:
    folders, with_labels = _folders_in(images), _folders_in(labels)
    for scan in find_scans(images):
        if not part_named(scan.relative_to(images).parts[0]):
            raise InputError(f"{scan}: unclear which part it is in. Move it to the folder of one.")
    for name, folder in folders.items():
        yield name, folder, with_labels.get(name, labels / folder.name)


def _folders_in(folder: Path) -> dict[str, Path]:
    """By name in lower case. Of `val/` and `Val/`, the second gets a name that is no part's."""
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("*/"), reverse=True):
        if path.is_dir() and not is_hidden(path.name):
            found[f"{path.name} (2)" if path.name.lower() in found else path.name.lower()] = path
    return found


def _pairs(images: Path, labels: Path, faults: list[str]) -> list[Case]:
    cases = pair_by_name(find_scans(images), images, labels, faults, painted=True)
    if not faults and cases and (unused := set(find_masks(labels)) - {case.label for case in cases}):
        logging.getLogger(__name__).warning(
            "Left out %d labels with no scan, such as %s", len(unused), min(unused)
        )
    return cases


def _first_fold(path: Path, cases: list[Case]) -> tuple[list[Case], list[Case]]:
    by_name, folds = {case.name: case for case in cases}, read_json(path)
    try:
        return [by_name[name] for name in folds[0]["train"]], [by_name[name] for name in folds[0]["val"]]
    except LookupError, TypeError:
        raise InputError(
            f"{path}: its first fold is not a split of these scans. Mend or remove it."
        ) from None
