"""Scoring name by name, for masks and labels of artery values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from angiolift.artery_values import ARTERIES, are_artery_values
from angiolift.errors import InputError
from angiolift.evaluation.metrics import score
from angiolift.files import write_table
from angiolift.io import Label, places_of, voxels

BY_ARTERY = ("metrics_by_artery.csv", "summary_by_artery.csv")
_FIGURES = ("dice", "centreline_dice", "hd95_mm")


def score_arteries(mask: Label, label: Label, *, insist: bool) -> Iterator[dict[str, Any]]:
    """A row for each artery that either has. None unless both name arteries, or with `insist`."""
    if not _names_arteries(label):
        if insist:
            raise InputError(f"{label.source}: holds no artery values, so cannot be scored name by name.")
        return
    if not (insist or _names_arteries(mask)):
        return
    found, true = _named(mask), _named(label)
    for value, artery in ARTERIES.items():
        sides = [indices[values == value] for indices, values in (found, true)]
        if len(both := np.vstack(sides)):
            boxes = np.zeros((2, *(np.ptp(both, axis=0) + 1)), bool)
            for box, indices in zip(boxes, sides, strict=True):
                box[tuple((indices - both.min(axis=0)).T)] = True
            figures = score(boxes[0], boxes[1], mask.affine)
            counts = {"mask_voxels": len(sides[0]), "label_voxels": len(sides[1])}
            yield {"artery": artery.name, **{name: figures[name] for name in _FIGURES}, **counts}


def summarise_arteries(rows: Sequence[Mapping[str, Any]], folder: Path | None) -> None:
    """Print each artery's means, and write the tables `BY_ARTERY` into `folder` if there is one."""
    summary = []
    for artery in ARTERIES.values():
        if own := [row for row in rows if row["artery"] == artery.name]:
            means = {name: _mean([row[name] for row in own]) for name in _FIGURES}
            missed, extra = (sum(not row[side] for row in own) for side in ("mask_voxels", "label_voxels"))
            summary.append(
                {"artery": artery.name, **means, "scans": len(own), "missed": missed, "extra": extra}
            )
    if summary:
        print(f"\n{'':14}", *(f"{name:>{max(len(name), 7) + 2}}" for name in list(summary[0])[1:]), sep="")
    for line in summary:
        cells = (
            f"{cell:{max(len(name), 7) + 2}{'.4f' if name in _FIGURES else ''}}"
            for name, cell in list(line.items())[1:]
        )
        print(f"{line['artery']:14}", *cells, sep="")
    if folder is not None:
        for name, table in zip(BY_ARTERY, (rows, summary), strict=True):
            if table:
                write_table(folder / name, table)
            else:
                (folder / name).unlink(missing_ok=True)  # That of other masks.


def _names_arteries(label: Label) -> bool:
    return are_artery_values(np.unique(label.voxels[places_of(label.voxels != 0)]).tolist(), label.names)


def _named(label: Label) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) indices, and the artery value of each: its own, or else the model's."""
    from angiolift.measure import name_arteries  # Slow to import.

    values = voxels(name_arteries(label))
    places = places_of(values != 0)
    return np.column_stack(places), values[places]


def _mean(values: Sequence[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return float(np.mean(known)) if known else math.nan
