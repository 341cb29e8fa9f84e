"""From the settings at the head of inference.yaml and evaluate.yaml to the objects that they describe."""

from pathlib import Path
from typing import Any

import numpy as np

from angiolift.bundle.overrides import as_number, as_path, root_of_running_bundle
from angiolift.cohort import find_cohort
from angiolift.evaluation.sets import cases_to_score
from angiolift.networks import segments_projections
from angiolift.pipeline.model import load_model
from angiolift.pipeline.segmenter import Segmenter
from angiolift.ranks import own_device


def open_segmenter(bundle_root: Any, model: Any, device: Any, threshold: Any = None) -> Segmenter:
    options = {} if threshold is None else {"threshold": as_number("threshold", threshold)}
    return Segmenter(model_folder(bundle_root, model), device=own_device(device and str(device)), **options)  # type: ignore[arg-type]


def model_folder(bundle_root: Any, model: Any) -> Path:
    """Without `model`, the weights in the bundle's own models/."""
    if model in (None, "shipped"):
        return Path(bundle_root or root_of_running_bundle()).resolve() / "models"
    return Path(model)


def evaluator_for(bundle_root: Any, model: Any) -> str:
    """The id, in evaluate.yaml, of what can score this model."""
    on_projections = segments_projections(load_model(model_folder(bundle_root, model)).network)
    return "projection_evaluator" if on_projections else "evaluator"


def as_label_values(given: Any) -> list[float] | None:
    return None if given is None else np.ravel(given).astype(float).tolist()


def list_scans(dataset_dir: Any) -> list[dict[str, Path]]:
    """Empty without a folder, so that tools can build the workflow to look at it."""
    folder = as_path("dataset_dir", dataset_dir)
    return [{"image": scan} for scan in find_cohort(folder)] if folder else []


def list_cases(dataset_dir: Any, split: str | None, model: Any) -> list[dict[str, Path]]:
    folder = as_path("dataset_dir", dataset_dir)
    cases = cases_to_score(folder, split, as_path("model", model)) if folder else []
    return [{"image": case.image, "label": case.label} for case in cases]
