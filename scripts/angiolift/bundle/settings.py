"""From the settings at the head of inference.yaml and evaluate.yaml to the objects that they describe."""

from pathlib import Path
from typing import Any

from angiolift.bundle.running import root_of
from angiolift.bundle.values import as_flag, as_label_values, as_number, as_path
from angiolift.cohort import find_cohort
from angiolift.evaluation.sets import cases_to_score
from angiolift.pipeline.model import load_model, load_volumetric_model, model_folder
from angiolift.pipeline.segmenter import THRESHOLD, Segmenter


def open_segmenter(
    bundle_root: Any,
    model: Any,
    device: Any,
    threshold: Any = None,
    force: Any = False,
    any_model: bool = False,
) -> Segmenter:
    """With `any_model`, one that segments MIPs is opened too, for its network and preprocessing."""
    load, given = load_model if any_model else load_volumetric_model, as_number("threshold", threshold)
    return Segmenter(
        load(model_folder(model, root_of(bundle_root))),
        device=device,
        threshold=THRESHOLD if given is None else given,
        force=as_flag("force", force),
    )


def list_scans(dataset_dir: Any, series: int | str | None = None) -> list[dict[str, Any]]:
    """Empty without a folder, so that tools can build the workflow to look at it."""
    folder = as_path("dataset_dir", dataset_dir)
    return [{"image": scan.path, "source": scan} for scan in find_cohort(folder, series)] if folder else []


def list_cases(dataset_dir: Any, split: str | None, model: Any, label_values: Any) -> list[dict[str, Path]]:
    folder = as_path("dataset_dir", dataset_dir)
    cases = (
        cases_to_score(folder, split, as_path("model", model), as_label_values(label_values))
        if folder
        else []
    )
    return [{"image": case.image, "label": case.label} for case in cases]
