"""Scoring masks that are already on disk, whatever made them."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from angiolift.cohort.jobs import PROBABILITIES
from angiolift.datasets import Case, pair_masks, refuse_absent_values
from angiolift.datasets.pairing import pair_by_name
from angiolift.errors import InputError, describe
from angiolift.evaluation.by_artery import BY_ARTERY, score_arteries, summarise_arteries
from angiolift.evaluation.metrics import FIGURES, score
from angiolift.evaluation.summary import METRICS, SUMMARY, summarise
from angiolift.files import refuse_existing, refuse_file_as_folder, write_table
from angiolift.io import find_masks, on_one_grid, read_label, scan_name
from angiolift.threads import THREADS


@dataclass
class _Scored:
    row: dict[str, Any]
    by_artery: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def evaluate_masks(
    masks: Path,
    labels: Path,
    output: Path | None,
    *,
    label_values: list[float] | None,
    overwrite: bool,
    arteries: bool = False,
) -> None:
    """Print each pair's figures and their summary. Raises InputError at the end if a file was left out.

    A mask and a label that both name arteries are also scored name by name. With `arteries`, the labels
    must name them, and a mask that does not is named first.
    """
    if output:
        refuse_file_as_folder(output)
        refuse_existing(*(output / table for table in (METRICS, SUMMARY, *BY_ARTERY)), overwrite=overwrite)
    cases, faults = _pair(masks, labels)
    refuse_absent_values(cases, label_values)
    with ThreadPoolExecutor(2 * THREADS) as pool:
        results = list(pool.map(partial(_score_case, label_values=label_values, arteries=arteries), cases))
    for note in (note for result in results for note in result.notes):
        print(f"note: {note}", file=sys.stderr)
    rows = [result.row for result in results]
    faults += [row["cause"] for row in rows if "cause" in row]
    if scored := [row for row in rows if "cause" not in row]:
        width = max(len(row["name"]) for row in scored)
        print(" " * width, *(f"{figure:>8}" for figure in FIGURES), sep="  ")
        for row in scored:
            print(row["name"].ljust(width), *(f"{row[f]:{max(8, len(f))}.4f}" for f in FIGURES), sep="  ")
        print()
        summarise(rows, output)
        summarise_arteries([row for result in results for row in result.by_artery], output)
        if output:
            write_table(output / METRICS, rows)
    for fault in faults[:-1]:
        print(f"angiolift: {fault}", file=sys.stderr)
    if faults:
        raise InputError(faults[-1])


def _pair(masks: Path, labels: Path) -> tuple[list[Case], list[str]]:
    if not (masks.is_dir() and labels.is_dir()):
        return pair_masks(masks, labels), []
    files = [path for path in find_masks(masks) if not scan_name(path).endswith(PROBABILITIES)]
    if not files:
        raise InputError(f"{masks}: holds no masks; give the folder that they were written to")
    faults: list[str] = []
    cases = pair_by_name(files, masks, labels, faults)
    # A scan that could not be segmented has no mask, and must not drop out of the mean unseen.
    if unused := sorted(set(find_masks(labels)) - {case.label for case in cases}):
        names = ", ".join(path.name for path in unused[:5]) + (", ..." if len(unused) > 5 else "")
        faults.append(f"{labels}: {len(unused)} labels have no mask, and are not in the figures: {names}")
    return cases, faults


def _score_case(case: Case, label_values: list[float] | None, arteries: bool) -> _Scored:
    row = {"name": case.name, "mask": str(case.image), "label": str(case.label)}
    try:
        mask, label = on_one_grid(read_label(case.image), read_label(case.label))
        figures = score(mask.vessels(), label.vessels(label_values), mask.affine)
        by_artery = [{"name": case.name, **each} for each in score_arteries(mask, label, insist=arteries)]
    except (InputError, OSError, MemoryError) as error:
        return _Scored(row | {"cause": describe(error)})
    notes = [f"{each.source}: {note}" for each in (mask, label) for note in each.notes]
    return _Scored(row | figures, by_artery, notes)
