"""MONAI datalists: JSON files, or lists in memory, of {"image": ..., "label": ...}."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from angiolift.datasets.cases import Case
from angiolift.datasets.parts import PART_NAMES, TEST, TRAINING, VALIDATION, Parts, part_named
from angiolift.errors import InputError
from angiolift.io import scan_name

_PART_FIELDS = ("split", "subset", "set", "part", "partition", "phase")


def read_datalist(path: Path, faults: list[str]) -> Parts:
    """The training, validation and test cases; None for a part that the file leaves open."""
    lists = entries_by_part(path)
    if TRAINING not in lists:
        raise InputError(f'{path}: needs a "training" list of {{"image": ..., "label": ...}} entries.')
    cases = {part: cases_from(lists[part], path.parent, f"{path}: {part}", faults) for part in lists}
    return cases[TRAINING], cases.get(VALIDATION), cases.get(TEST) or None


def entries_by_part(path: Path) -> dict[str, list[Any]]:
    """The parts that the file states: by its lists' names, by a field of each entry, or by folds."""
    content = read_json(path)
    lists: dict[str, list[Any]] = {}
    for key, entries in (content if isinstance(content, dict) else {TRAINING: content}).items():
        part = part_named(key)
        if part is None and not _lists_scans(entries):
            continue
        if part is None or part in lists or not isinstance(entries, list | None):
            raise InputError(f'{path}: unclear which part "{key}" is. Give one list each for {PART_NAMES}.')
        if entries is not None:
            lists[part] = entries
    if TRAINING in lists:
        for part, entries in _parted(lists.pop(TRAINING), path, by_fold=VALIDATION not in lists).items():
            lists[part] = lists.get(part, []) + entries
    # Test scans without labels, as in the Decathlon, cannot be scored.
    return lists | {TEST: [entry for entry in lists.get(TEST, []) if _fields(entry).get("label")]}


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_without_twins)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a JSON datalist ({error}). Give one, or the set's folder.") from None


def cases_from(entries: list[Any], folder: Path, source: str, faults: list[str]) -> list[Case]:
    """Relative paths start from `folder`. Entries that name no scan and label go into `faults`."""
    cases = []
    times_named: Counter[str] = Counter()
    for number, entry in enumerate(entries, 1):
        fields = _fields(entry)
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


def _parted(entries: list[Any], path: Path, by_fold: bool) -> dict[str, list[Any]]:
    """Each entry under the part that it names. Failing any for validation, that is the first fold."""
    stated = [_stated(_fields(entry), path) for entry in entries]
    folds = {mark for mark in stated if isinstance(mark, int)}
    first = min((fold for fold in folds if fold >= 0), default=None)
    validates = by_fold and VALIDATION not in stated and any(mark not in (first, TEST) for mark in stated)
    parts: dict[str, list[Any]] = {TRAINING: []}
    for entry, mark in zip(entries, stated, strict=True):
        part = mark if isinstance(mark, str) else VALIDATION if validates and mark == first else TRAINING
        parts.setdefault(part, []).append(entry)
    return parts


def _stated(fields: dict[str, Any], path: Path) -> str | int:
    """An entry's part, or else its fold."""
    for key in (*_PART_FIELDS, "fold"):
        if (value := fields.get(key)) is None:
            continue
        if (part := part_named(str(value))) not in (None, TRAINING):
            return str(part)
        if key == "fold" and (
            fold := re.fullmatch(r"(?:fold[ _-]?)?(-?\d{1,9})(?:\.0)?", str(value).strip().lower())
        ):
            return int(fold[1])
        if part is None and key in ("split", "fold"):  # The others may as well mean something else.
            raise InputError(f'{path}: unclear which part "{key}": {value!r} means. Use {PART_NAMES}.')
    return TRAINING


def _fields(entry: Any) -> dict[str, Any]:
    return (
        {str(key).lower(): value for key, value in entry.items()}
        if isinstance(entry, Mapping)
        else {"image": entry}
    )


def _lists_scans(value: Any) -> bool:
    """Unlike a list of authors or of classes."""
    if isinstance(value, dict):
        return any(map(_lists_scans, value.values()))
    return isinstance(value, list) and any(_fields(entry).keys() >= {"image", "label"} for entry in value)


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would keep the last of two lists under one key."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f'"{key}" stands in it twice')
    return dict(pairs)


def _path(value: Any) -> Path | None:
    if isinstance(value, list) and len(value) == 1:  # A list of channels.
        value = value[0]
    return Path(value) if value and isinstance(value, str | Path) and "\0" not in str(value) else None
