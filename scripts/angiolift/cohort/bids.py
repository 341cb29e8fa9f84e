"""BIDS: the angiograms of a data set, and the names and descriptions of a derivative."""

import json
import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from angiolift import __version__
from angiolift.artery_values import ARTERIES
from angiolift.files import absolute, atomic_path, write_json
from angiolift.io import image_suffix, scan_name

DESCRIPTION = "dataset_description.json"
# The entity that each kind of output adds to its scan's name, by its suffix.
_KINDS = {"mask": {"desc": "vessels"}, "dseg": {"desc": "arteries"}, "probseg": {"label": "vessels"}}
_NAME = re.compile(r"(sub-[a-zA-Z0-9+]+(?:_[a-z]+-[a-zA-Z0-9+]+)*)_([a-zA-Z0-9]+)")
_GENERATOR = "angiolift"


def parse(name: str) -> tuple[dict[str, str], str]:
    """The entities and the suffix of a scan's or job's name; none of either if it is not a BIDS name."""
    match = _NAME.fullmatch(PurePosixPath(name).name)
    return (dict(pair.split("-") for pair in match[1].split("_")), match[2]) if match else ({}, "")


def columns(name: str) -> dict[str, str]:
    """For a table. `participant_id` joins it to participants.tsv, and survives a spreadsheet."""
    if not (entities := parse(name)[0]):
        return {}
    subject = entities["sub"]
    return {"subject": subject, "session": entities.get("ses", ""), "participant_id": f"sub-{subject}"}


def root_of(source: Path) -> Path | None:
    """The data set that `source` is, or among whose subjects it lies."""
    source = absolute(source)
    if os.path.lexists(source / DESCRIPTION) and any(path.is_dir() for path in source.glob("sub-*")):
        return source
    subjects = (path for path in (source, *source.parents) if path.name.startswith("sub-"))
    return next((path.parent for path in subjects if os.path.lexists(path.parent / DESCRIPTION)), None)


def is_angiogram(path: Path) -> bool:
    entities, suffix = parse(scan_name(path))
    is_magnitude = entities.get("part", "mag") == "mag"
    return suffix == "angio" and is_magnitude and image_suffix(path) in (".nii", ".nii.gz")


def derived_name(name: str, suffix: str) -> str:
    """Such as sub-01/anat/sub-01_desc-vessels_mask, for sub-01/anat/sub-01_angio."""
    entities = parse(name)[0]
    for key, value in _KINDS[suffix].items():
        entities[key] = entities[key] + value.capitalize() if key in entities else value
    order = _entity_order()
    pairs = sorted(entities.items(), key=lambda pair: order.index(pair[0]) if pair[0] in order else 0)
    return str(PurePosixPath(name).with_name("_".join([*map("-".join, pairs), suffix])))


def is_our_derivative(folder: Path) -> bool:
    try:
        makers = json.loads((folder / DESCRIPTION).read_bytes())["GeneratedBy"]
        return any(maker["Name"] == _GENERATOR for maker in makers)
    except OSError, ValueError, LookupError, TypeError:
        return False


def describe_derivative(folder: Path, root: Path, ignored: Sequence[str]) -> None:
    """Write what a derivative needs at its top, where that is missing. Users add their own to both files."""
    if not (folder / DESCRIPTION).exists():
        description = {
            "Name": "Vessel masks from angiolift",
            "BIDSVersion": _schema().bids_version,
            "DatasetType": "derivative",
            "GeneratedBy": [{"Name": _GENERATOR, "Version": __version__}],
            "DatasetLinks": {"raw": _link(root, folder)},
        }
        write_json(folder / DESCRIPTION, description)
    path = folder / ".bidsignore"
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    with atomic_path(path) as partial:
        partial.write_text("\n".join(dict.fromkeys([*lines, *ignored])) + "\n", encoding="utf-8")


def write_sidecar(path: Path, scan: Path, made_by: dict[str, Any]) -> None:
    """`scan` is relative to its data set's root."""
    kind = {"Type": "ROI"} if parse(path.stem)[1] == "mask" else {}
    write_json(path, {**kind, "Sources": [f"bids:raw:{scan.as_posix()}"], **made_by})


def write_artery_table(path: Path) -> None:
    rows = [f"{a.value}\t{a.title}\t{a.name}\t#{bytes(a.colour).hex()}" for a in ARTERIES.values()]
    with atomic_path(path) as partial:
        partial.write_text("\n".join(["index\tname\tabbreviation\tcolor", *rows]) + "\n", newline="\n")


def _link(root: Path, folder: Path) -> str:
    """Relative for a derivative inside its data set, so that the two can move together."""
    is_inside = absolute(folder).is_relative_to(root)
    return Path(os.path.relpath(root, folder)).as_posix() if is_inside else root.as_uri()


@cache
def _entity_order() -> list[str]:
    return [_schema().objects.entities[entity].name for entity in _schema().rules.entities]


def _schema() -> Any:
    from bidsschematools.schema import load_schema

    return load_schema()
