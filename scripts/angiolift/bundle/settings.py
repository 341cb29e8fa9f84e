"""From the settings at the head of inference.yaml and evaluate.yaml to the objects that they describe."""

from pathlib import Path
from typing import Any

from angiolift.bundle.running import root_of
from angiolift.bundle.values import as_flag, as_number, as_path
from angiolift.cohort import find_cohort
from angiolift.evaluation.sets import cases_to_score
from angiolift.pipeline.model import describe_model, model_folder
from angiolift.pipeline.segmenter import THRESHOLD, Segmenter


def open_segmenter(
    bundle_root: Any, model: Any, device: Any, threshold: Any = None, force: Any = False
) -> Segmenter:
    given = as_number("threshold", threshold)
    return Segmenter(
        model_folder(model, root_of(bundle_root)),
        device=device,
        threshold=THRESHOLD if given is None else given,
        force=as_flag("force", force),
    )


def evaluator_for(bundle_root: Any, model: Any) -> str:
    """The id, in evaluate.yaml, of what can score this model."""
    gives_masks = describe_model(model_folder(model, root_of(bundle_root))).gives_masks
    return "evaluator" if gives_masks else "projection_evaluator"


def list_scans(dataset_dir: Any, series: int | str | None = None) -> list[dict[str, Any]]:
    """Empty without a folder, so that tools can build the workflow to look at it."""
    folder = as_path("dataset_dir", dataset_dir)
    return [{"image": scan.path, "source": scan} for scan in find_cohort(folder, series)] if folder else []


def list_cases(dataset_dir: Any, split: str | None, model: Any) -> list[dict[str, Path]]:
    folder = as_path("dataset_dir", dataset_dir)
    cases = cases_to_score(folder, split, as_path("model", model)) if folder else []
    return [{"image": case.image, "label": case.label} for case in cases]
