"""Which runs a comparison holds, and doing those that are not done yet."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from angiolift.bundle.training import train
from angiolift.comparison.costs import in_new_process
from angiolift.comparison.scoring import score_run
from angiolift.comparison.tables import save_results
from angiolift.datasets import SPLIT, Case, load_cases, read_dataset
from angiolift.datasets.split import FEWEST_TO_SPLIT, complete_split
from angiolift.errors import InputError, refuse, unknown
from angiolift.files import refuse_used_folder, write_json
from angiolift.networks import ARCHITECTURES, complete_settings
from angiolift.training.plan import CHECKPOINT

PROTOCOL = "comparison.json"
SCORES = "scores.json"
_FORMAT = 1
_ON_THE_2D_UNET = ("paper", "random", "mip2d", "slices")
_BACKPROJECTING = ("paper", "random")
# The paper's rate and patience are for runs of hours, and would be unfair to its networks in minutes.
_SHORT_RUN_RATES = {"paper": 0.015, "random": 0.015, "unet3d": 0.015, "mip2d": 0.004, "slices": 0.004}
_ENDLESS_PATIENCE = 10**6


@dataclass(frozen=True)
class Protocol:
    """What all runs of one comparison share. `width` is that of the first level of the paper's 2D U-Net."""

    max_minutes: float | None
    max_epochs: int | None
    steps_per_epoch: int | None
    width: int
    device: str
    label_values: list[float] | None


@dataclass(frozen=True)
class Method:
    architecture: str
    views: int | None = None  # None: the architecture's own number.

    @property
    def name(self) -> str:
        return self.architecture if self.views is None else f"{self.architecture}-{self.views}-views"

    def overrides(self, width: int) -> dict[str, Any]:
        settings: dict[str, Any] = {} if self.views is None else {"views": self.views}
        if self.architecture in _ON_THE_2D_UNET:
            settings["features"] = [width * 2**level for level in range(5)]
        rate = _SHORT_RUN_RATES.get(self.architecture)
        if rate and self.views:
            rate *= min(1, self.views / 6)  # With fewer, the full rate can shut the ReLU for good.
        recipe = {"learning_rate": rate, "patience": _ENDLESS_PATIENCE} if rate else {}
        return {"architecture": self.architecture, "network_settings": settings, **recipe}


def methods_of(architectures: Sequence[str], views: Sequence[int]) -> list[Method]:
    """Each architecture, and those that backproject once for each number of views."""
    methods = []
    for name in architectures:
        if name not in ARCHITECTURES:
            raise unknown("architecture", name, ARCHITECTURES)
        own = complete_settings(name, {}).get("views")
        counts = views if name in _BACKPROJECTING and views else [own]
        methods += [Method(name, None if count == own else count) for count in counts]
    return list(dict.fromkeys(methods))


def compare(dataset: Path, output: Path, protocol: Protocol, methods: Sequence[Method], splits: int) -> None:
    """Train and score what is missing, one split after another, and rewrite the tables after each run."""
    cases = sorted(read_dataset(dataset).cases, key=lambda case: (case.name, case.image))
    _claim(output, protocol, cases, dataset)
    rows, faults = [], []
    for seed in range(splits):
        split = output / f"split-{seed}" / SPLIT
        complete_split(cases, None, None, seed).save(split)
        for method in methods:
            run = split.parent / method.name
            is_new = not (run / SCORES).exists()
            try:
                if is_new:
                    _train(run, split, seed, method, protocol)
                    scores = in_new_process(score_run, run, protocol.device, protocol.label_values)
                    write_json(run / SCORES, scores)
            except InputError as error:
                faults.append(f"{method.name}, split {seed}: {error}")
                continue
            rows.append({"method": method.name, "split": seed, **json.loads((run / SCORES).read_bytes())})
            if is_new:
                save_results(rows, output)
    if rows:
        print(f"\n{save_results(rows, output)}\nThe tables and errors.png are in {output}")
    refuse(faults)


def _claim(output: Path, protocol: Protocol, cases: Sequence[Case], dataset: Path) -> None:
    """Begin a comparison, or make sure that the one in `output` is this one."""
    if len(cases) < FEWEST_TO_SPLIT:
        raise InputError(f"{dataset}: has {len(cases)} scans, and three parts need {FEWEST_TO_SPLIT}")
    if painted := [case for case in cases if case.is_painted]:
        raise InputError(f"{painted[0].label}: painted, and a comparison is scored against 3D labels alone")
    scans = [str(case.image.resolve()) for case in cases]
    wanted = {"format": _FORMAT, **asdict(protocol), "scans": scans}
    if not (output / PROTOCOL).exists():
        refuse_used_folder(output)
        load_cases(cases, lambda *_: None, protocol.label_values)  # One list of faults, not one for each run.
        write_json(output / PROTOCOL, wanted)
    begun = json.loads((output / PROTOCOL).read_bytes())
    for name, value in wanted.items():
        if begun.get(name) != value:
            how = "other scans" if name == "scans" else f"{name} {begun.get(name)}, not {value}"
            raise InputError(f"{output}: was started with {how}; give a new folder")


def _train(run: Path, split: Path, seed: int, method: Method, protocol: Protocol) -> None:
    if (run / CHECKPOINT).exists():
        train(output_dir=run, resume=True, device=protocol.device)
        return
    shutil.rmtree(run, ignore_errors=True)  # It was stopped within its first epoch.
    shared = asdict(protocol)
    overrides = method.overrides(shared.pop("width"))
    train(dataset_dir=split, output_dir=run, seed=seed, **shared, **overrides)
