"""One finished run, on the test part of its own split."""

import time
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import torch
from PIL import Image

from angiolift.comparison.costs import peak_bytes
from angiolift.datasets import SPLIT, load_case, read_dataset
from angiolift.evaluation.metrics import score
from angiolift.evaluation.picture import error_picture
from angiolift.evaluation.projections import Projections, segment_projections
from angiolift.files import atomic_path, write_table
from angiolift.io import Scan, voxels
from angiolift.pipeline.model import load_model
from angiolift.pipeline.segmenter import Segmenter
from angiolift.training.history import read_history

ERRORS = "errors.png"
FIGURES = ("loss", "mean_accuracy", "mean_iu", "dice", "centreline_dice")


def score_run(run: Path, device: str, label_values: list[float] | None) -> dict[str, Any]:
    """The mean figures and the costs. Each scan's figures, and a picture of the first, go into `run`."""
    model, cases = load_model(run), read_dataset(run / SPLIT).test
    on_projections = not model.info.gives_masks
    if on_projections:
        segment: Any = partial(segment_projections, model, device=torch.device(device))
    else:
        segment = partial(_segment_volume, Segmenter(model, force=True, device=device))
    rows: list[dict[str, Any]] = []
    for case in cases:
        scan, label = load_case(case, label_values=label_values)
        if not rows:  # This also warms up.
            memory = peak_bytes(partial(segment, scan, label), device)
        began = time.perf_counter()
        found = segment(scan, label)
        seconds = time.perf_counter() - began
        figures = found.score() if on_projections else score(found > 0.5, label, scan.affine, found)
        if not rows:
            with atomic_path(run / ERRORS) as path:
                _picture(scan, label, found).save(path)
        rows.append({"name": case.name, **figures, "seconds": seconds})
    write_table(run / "test.csv", rows)
    history = read_history(run)
    early = [row["val_dice"] for row in history if row["steps"] <= history[-1]["steps"] / 2]
    return {
        "scored_on": "projections" if on_projections else "volumes",
        "features": "-".join(map(str, model.info.settings["features"])),
        **{figure: fmean(row[figure] for row in rows) for figure in FIGURES},
        "steps": int(history[-1]["steps"]),
        "minutes": history[-1]["minutes"],
        "late_gain": max(row["val_dice"] for row in history) - max(early) if early else None,
        "seconds_a_scan": median(row["seconds"] for row in rows),
        "peak_mb": memory / 1e6,
    }


def _segment_volume(segmenter: Segmenter, scan: Scan, _label: np.ndarray) -> np.ndarray:
    chances = segmenter(scan, probabilities=True).probabilities
    assert chances is not None
    return voxels(chances)


def _picture(scan: Scan, label: np.ndarray, found: Projections | np.ndarray) -> Image.Image:
    """From the front, and for a volume also from above."""
    if isinstance(found, Projections):
        image, truth, chances = (stack[..., :1] for stack in (found.image, found.label, found.chances))
        return Image.fromarray(error_picture(image, truth, chances > 0.5, axis=2))
    image, truth, mask = map(scan.axes.orient, (scan.voxels, label, found > 0.5))
    return Image.fromarray(np.vstack([error_picture(image, truth, mask, axis) for axis in (1, 2)]))
