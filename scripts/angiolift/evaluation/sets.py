"""Which cases of a labelled set a model is scored on."""

import sys
from collections.abc import Collection
from pathlib import Path

from angiolift.datasets import SPLIT, Case, given_parts, read_dataset, refuse_absent_values
from angiolift.errors import InputError, unknown

SPLITS = ("test", "val", "train", "all")


def cases_to_score(
    dataset: Path,
    split: str | None = None,
    run: Path | None = None,
    label_values: Collection[float] | None = None,
) -> list[Case]:
    """By default the test part, or else the validation part, or else all; less what `run` trained on."""
    if split not in (None, *SPLITS):
        raise unknown("split", str(split), SPLITS)
    everything = sorted(read_dataset(dataset).cases, key=lambda case: case.image)
    train, val, test = given_parts(dataset, [])  # `read_dataset` draws its own where there are none.
    parts = dict(zip(SPLITS, (test, val, train, everything), strict=True))
    part = split or ("test" if test else "val" if val else "all")
    if not (cases := parts[part]):
        raise InputError(f"{dataset}: has no {part} part; leave out --split, or give a run's {SPLIT}")
    which = "all" if part == "all" else f"the {part} part"

    if painted := sum(case.is_painted for case in cases):
        if painted == len(cases):
            raise InputError(f"{dataset}: has only painted MIPs in {which}; scoring needs 3D labels")
        cases, which = [c for c in cases if not c.is_painted], f"{which}, less {painted} with painted MIPs,"
    refuse_absent_values(cases, label_values)
    learnt = _trained_on(run)
    unseen = [case for case in cases if case.image.resolve() not in learnt]
    if seen := len(cases) - len(unseen):
        if unseen and split is None:
            cases, which = unseen, f"{which}, less the {seen} that the model was trained on,"
        else:
            print(f"warning: the model was trained on {seen} of these scans", file=sys.stderr)
    print(f"Scoring {len(cases)} scans: {which} of {dataset}")
    return cases


def _trained_on(run: Path | None) -> set[Path]:
    if run is None or not (run / SPLIT).is_file():
        return set()
    return {case.image.resolve() for case in given_parts(run / SPLIT, [])[0]}
