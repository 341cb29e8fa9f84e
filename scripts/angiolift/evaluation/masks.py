"""Scoring masks that are already on disk, whatever made them."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from angiolift.cohort.jobs import PROBABILITIES
from angiolift.datasets import Case, pair_masks
from angiolift.datasets.pairing import pair_by_name
from angiolift.errors import InputError
from angiolift.evaluation.metrics import FIGURES, score
from angiolift.evaluation.summary import METRICS, SUMMARY, summarise
from angiolift.files import refuse_existing, write_table
from angiolift.io import affine_mm, align_to, find_masks, load_mask, scan_name, vessel_voxels, voxels
from angiolift.threads import THREADS


def evaluate_masks(
    masks: Path, labels: Path, output: Path | None, *, label_values: list[float] | None, overwrite: bool
) -> None:
    """Print each pair's figures and their summary. Raises InputError at the end if a file was left out."""
    if output:
        refuse_existing(output / METRICS, output / SUMMARY, overwrite=overwrite)
    cases, faults = _pair(masks, labels)
    with ThreadPoolExecutor(2 * THREADS) as pool:
        rows = list(pool.map(partial(_score_case, label_values=label_values), cases))
    faults += [row["cause"] for row in rows if "cause" in row]
    if scored := [row for row in rows if "cause" not in row]:
        width = max(len(row["name"]) for row in scored)
        print(" " * width, *(f"{figure:>8}" for figure in FIGURES), sep="  ")
        for row in scored:
            print(row["name"].ljust(width), *(f"{row[f]:{max(8, len(f))}.4f}" for f in FIGURES), sep="  ")
        print()
        summarise(rows, output)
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


def _score_case(case: Case, label_values: list[float] | None) -> dict[str, Any]:
    row = {"name": case.name, "mask": str(case.image), "label": str(case.label)}
    try:
        mask = load_mask(case.image)
        label = vessel_voxels(align_to(load_mask(case.label), mask), label_values)
        return row | score(vessel_voxels(voxels(mask)), label, affine_mm(mask))
    except (InputError, OSError) as error:
        return row | {"cause": str(error)}
