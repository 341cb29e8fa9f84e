"""Dice after training for a fixed time, through the commands that users run.

python -m scripts.benchmarks.training BULLITT WORK [--only NAME ...]

BULLITT holds train/ and val/, each with images/ and labels/. Runs are kept in WORK, and not repeated.
"""

import argparse
import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from angiolift.datasets import load_case, read_dataset
from angiolift.io import VIEW_AXES, upright
from angiolift.painting.pictures import picture_paths

# name: training set, minutes, further options
RUNS: dict[str, tuple[str, float, list[str]]] = {
    "dynunet-40": ("bullitt", 40, ["--architecture", "dynunet"]),
    "lift-4": ("bullitt", 4, []),
    "lift-10": ("bullitt", 10, []),
    "lift-20": ("bullitt", 20, []),
    "fine-tune-20": ("bullitt", 20, ["--init_from", "shipped"]),
    "fine-tune-one": ("one", 3, ["--init_from", "shipped"]),
    "neck-lift": ("neck", 5, []),
    "painted-4": ("painted-bullitt", 4, []),
    "neck-painted": ("painted-neck", 5, []),
}
NECKS = {"neck/train": (60, 0), "neck/val": (6, 1000), "unseen-necks": (12, 2000)}  # count, first seed


def angiolift(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "angiolift", *map(str, arguments)], check=True)


def data_for(kind: str, bullitt: Path, work: Path) -> tuple[Path, Path]:
    """The set to train on, and the one to score on."""
    if kind.startswith("painted-"):
        training, scoring = data_for(kind.removeprefix("painted-"), bullitt, work)
        for part in ("train", "val"):
            if not (work / kind / part).exists():
                paint(training / part, work / kind / part)
        return work / kind, scoring
    if kind == "neck":
        for name, (count, seed) in NECKS.items():
            if not (work / name).exists():
                angiolift("phantoms", "neck", "--output", work / name, "--count", count, "--seed", seed)
        return work / "neck", work / "unseen-necks"
    if kind == "one":
        for part in ("images", "labels"):
            (work / kind / part).mkdir(parents=True, exist_ok=True)
            shutil.copy(min((bullitt / "train" / part).iterdir()), work / kind / part)
        return work / kind, bullitt / "val"
    return bullitt, bullitt / "val"


def paint(labelled: Path, copy: Path) -> None:
    """Copy a set, with the projections of its labels painted on its MIPs in their place."""
    shutil.copytree(labelled / "images", copy / "images")
    angiolift("mips", copy / "images", "--output", copy / "labels")
    for case in read_dataset(labelled).cases:
        scan, label = load_case(case)
        ras = scan.axes.orient(label)
        for view, path in picture_paths(copy / "labels", case.name).items():
            picture = np.array(Image.open(path))
            picture[upright(ras.any(VIEW_AXES[view]))] = (255, 0, 0)
            Image.fromarray(picture).save(path)


def row(name: str, bullitt: Path, work: Path) -> str:
    kind, minutes, further = RUNS[name]
    training, scoring = data_for(kind, bullitt, work)
    run, scores = work / name, work / f"{name}-scores"
    if not run.exists():
        angiolift("train", training, "--output", run, "--max_minutes", minutes, *further)
    if not scores.exists():
        angiolift("segment", scoring / "images", "--output", work / f"{name}-masks", "--model", run)
        angiolift("evaluate", work / f"{name}-masks", scoring / "labels", "--output", scores)
    history, scans = (_table(path) for path in (run / "history.csv", scores / "metrics.csv"))
    dice, centreline = (sum(float(s[key]) for s in scans) / len(scans) for key in ("dice", "centreline_dice"))
    spent, steps = float(history[-1]["minutes"]), history[-1]["steps"]
    return f"| {name} | {spent:.1f} | {steps} | {dice:.3f} | {centreline:.3f} |"


def _table(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bullitt", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=RUNS, default=list(RUNS))
    options = parser.parse_args()
    rows = [row(name, options.bullitt, options.work) for name in options.only]
    print("| Run | Minutes | Steps | Dice | Centreline Dice |", "| --- " * 5 + "|", *rows, sep="\n")
