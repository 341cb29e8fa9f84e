"""Pair the images of one folder with the labels of another, by name."""

import re
from collections import defaultdict
from pathlib import Path

from angiolift.datasets.cases import Case
from angiolift.io import find_masks, scan_name
from angiolift.painting.pictures import find_painted, painted_name

_FIRST_CHANNEL = re.compile(r"_0000$")
_FURTHER_CHANNEL = re.compile(r"_000[1-9]$")
_ROLE = re.compile(r"[_.-](label|labels|seg|mask|gt)$", re.IGNORECASE)


def pair_by_name(
    images: list[Path], folder: Path, labels: Path, faults: list[str], *, painted: bool = False
) -> list[Case]:
    """The cases among `images`, which lie under `folder`. Those with no single label go into `faults`.

    With `painted`, a scan's painted MIPs count as a label.
    """
    exact, loose = defaultdict(list), defaultdict(list)
    found = find_masks(labels) + (find_painted(labels) if painted else []) if labels.is_dir() else []
    for label in found:
        name = _name(label, labels)
        exact[name].append(label)
        loose[_bare(name)].append(label)

    cases: dict[Path, Case] = {}
    for image in images:
        name = _name(image, folder)
        if image.is_dir() and name not in exact:  # A DICOM study may lie deep inside the scan's folder.
            name = name.split("/")[0]
        matches = exact.get(name) or loose.get(_bare(name), [])
        if len(matches) > 1:
            faults.append(f"{image}: several labels match: {', '.join(m.name for m in matches)}. Keep one.")
        elif not matches and _FURTHER_CHANNEL.search(name) and name[:-5] in loose:
            faults.append(f"{image}: a further channel of its scan. Keep only the angiogram, as _0000.")
        elif not matches:
            faults.append(f"{image}: no label of this name in {labels}. Add one, or take this file out.")
        elif matches[0] in cases:
            faults.append(f"{image}: has the same label as {cases[matches[0]].image.name}. Keep one of them.")
        else:
            cases[matches[0]] = Case(name if name in exact else _bare(name), image, matches[0])
    return list(cases.values())


def _name(path: Path, folder: Path) -> str:
    return (path.relative_to(folder).parent / (painted_name(path) or scan_name(path))).as_posix()


def _bare(name: str) -> str:
    return _FIRST_CHANNEL.sub("", _ROLE.sub("", name))
