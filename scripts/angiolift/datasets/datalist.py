"""MONAI datalists: JSON files, or lists in memory, of {"image": ..., "label": ...}."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from angiolift.datasets.cases import Case
from angiolift.errors import InputError
from angiolift.io import scan_name

Parts = tuple[list[Case], list[Case] | None, list[Case] | None]

_KEYS = (("training", "train"), ("validation", "val"), ("test", "testing"))


def read_datalist(path: Path, faults: list[str]) -> Parts:
    """The training, validation and test cases; None for a part that the file leaves open."""
    try:
        datalist = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a JSON datalist ({error}). Give one, or the set's folder.") from None
    lists = datalist if isinstance(datalist, dict) else {"training": datalist}
    train, val, test = (next((lists[key] for key in keys if key in lists), None) for keys in _KEYS)
    if not isinstance(train, list) or not all(isinstance(part, list | None) for part in (val, test)):
        raise InputError(f'{path}: needs a "training" list of {{"image": ..., "label": ...}} entries.')
    if val is None and any(map(_is_first_fold, train)) and not all(map(_is_first_fold, train)):
        train, val = [e for e in train if not _is_first_fold(e)], [e for e in train if _is_first_fold(e)]
    # Test scans without labels, as in the Decathlon, cannot be scored.
    test = [entry for entry in test or [] if isinstance(entry, dict) and entry.get("label")]
    return (
        cases_from(train, path.parent, f"{path}: training", faults),
        None if val is None else cases_from(val, path.parent, f"{path}: validation", faults),
        cases_from(test, path.parent, f"{path}: test", faults) or None,
    )


def cases_from(entries: list[Any], folder: Path, source: str, faults: list[str]) -> list[Case]:
    """Relative paths start from `folder`. Entries that name no scan and label go into `faults`."""
    cases = []
    times_named: Counter[str] = Counter()
    for number, entry in enumerate(entries, 1):
        fields = entry if isinstance(entry, dict) else {"image": entry}
        image, label = _path(fields.get("image")), _path(fields.get("label"))
        if image is None:
            faults.append(f'{source} entry {number} needs an "image": the path of one scan.')
        elif label is None:
            faults.append(f'{source} entry {number} ({image}) has no "label". Add one, or take it out.')
        else:
            name = str(fields.get("name") or scan_name(folder / image))
            times_named[name] += 1
            unique = name if times_named[name] == 1 else f"{name} ({times_named[name]})"
            cases.append(Case(unique, folder / image, folder / label))
    return cases


def _is_first_fold(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("fold") == 0


def _path(value: Any) -> Path | None:
    if isinstance(value, list) and len(value) == 1:  # A list of channels.
        value = value[0]
    return Path(value) if value and isinstance(value, str | Path) and "\0" not in str(value) else None
