"""What the server does for Slicer. MONAI Label's stock bundle tasks are not used: they take one set of
preprocessing settings for all weights, load weights loosely, and expect training to overwrite models/."""

import logging
import math
import os
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

import torch
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from monailabel.interfaces.tasks.strategy import Strategy
from monailabel.interfaces.tasks.train import TrainTask
from nibabel import Nifti1Image

from angiolift.artery_values import ARTERIES, VALUE_OF
from angiolift.bundle.training import fine_tuning_rate, train
from angiolift.datasets import load_cases, split_from_lists
from angiolift.errors import InputError
from angiolift.io import MASK_SUFFIXES, Scan, image_suffix, read_label, read_scan, save_mask, voxels
from angiolift.label.refusals import refusals_as_http
from angiolift.label.runs import CHOICE, SHIPPED, Runs, option
from angiolift.label.uncertainty import uncertainty
from angiolift.measure import name_arteries
from angiolift.pipeline.device import choose_device
from angiolift.pipeline.model import load_model
from angiolift.pipeline.segmenter import THRESHOLD, Segmenter

Request = dict[str, Any]

_log = logging.getLogger(__name__)
_SCORING_SECONDS = 20  # Slicer waits for the answer.
# Slicer fills its nth segment from the value n, whatever value is stated, and skips names that it lacks.
_NAME_OF_EACH_VALUE = {
    ARTERIES[value].name if value in ARTERIES else f"unused {value}": value
    for value in range(1, max(ARTERIES) + 1)
}


class Segment(InferTask):
    def __init__(self, runs: Runs) -> None:
        super().__init__(InferType.SEGMENTATION, {"vessel": 1}, 3, "Blood vessels in 3D MR angiography")
        self.runs = runs

    def config(self) -> Request:
        return {CHOICE: self.runs.choices(), "device": _devices(), "threshold": THRESHOLD, "force": False}

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: Request) -> tuple[str, Request]:
        scan = read_scan(request["image"])
        mask, said = self.mask_of(scan, request)
        suffix = image_suffix(f"mask{request.get('result_extension') or image_suffix(request['image'])}")
        handle, path = tempfile.mkstemp(suffix if suffix in MASK_SUFFIXES else ".nii.gz")
        os.close(handle)
        save_mask(mask, path, scan=scan, overwrite=True)  # The server deletes it once sent.
        for doubt in said["warnings"]:
            _log.warning("%s: %s", request["image"], doubt)
        return path, said

    def mask_of(self, scan: Scan, request: Request) -> tuple[Nifti1Image, Request]:
        """The mask, and what to tell the client of it."""
        segmenter = _segmenter(self.runs, request, scan)
        result, model = segmenter(scan), segmenter.model
        if not voxels(result.mask).any():
            raise InputError(
                f"{scan.source}: the model {model.name} finds no vessel in it; "
                f"choose another {CHOICE} or a lower threshold in Options"
            )
        said = {"label_names": self.labels, "warnings": [*result.warnings, *result.notes]}
        return result.mask, said | {"model": model.name, "model_sha256": model.digest}


class NameArteries(Segment):
    def __init__(self, runs: Runs) -> None:
        super().__init__(runs)
        self.labels, self.description = VALUE_OF, "The vessels, with each cerebral artery named"

    def config(self) -> Request:
        return super().config() | {"use_submitted_label": False}

    def mask_of(self, scan: Scan, request: Request) -> tuple[Nifti1Image, Request]:
        if not _is_ticked(request, "use_submitted_label"):
            mask, said = super().mask_of(scan, request)
        elif request["submitted"]:
            label = read_label(request["submitted"], scan)
            mask, said = label.on_grid(label.voxels), {"warnings": label.notes}
        else:
            raise InputError(f"{scan.source}: has no label; submit one, or untick use_submitted_label")
        return name_arteries(mask), said | {"label_names": _NAME_OF_EACH_VALUE}


class FineTune(TrainTask):
    def __init__(self, runs: Runs) -> None:
        super().__init__("Fine-tune on the submitted labels, into a new run")
        self.runs = runs
        self.defaults = {"max_epochs": 5, "steps_per_epoch": 100, "learning_rate": fine_tuning_rate()}

    def config(self) -> Request:
        return {CHOICE: self.runs.choices(), "device": _devices(), **self.defaults}

    def stats(self) -> Request:
        return self.runs.progress()

    def check(self, request: Request, datastore: Any) -> None:
        """Raise the InputError that training would."""
        settings = self._settings(request, datastore)
        load_model(settings["init_from"])
        load_cases(split_from_lists(settings["datalist"]).cases, lambda *_: None)

    def __call__(self, request: Request, datastore: Any) -> Request:
        with refusals_as_http():
            settings = self._settings(request, datastore)
            with self.runs.new_run() as folder:
                train(output_dir=folder, **settings)
        return {"run": folder.name}

    def _settings(self, request: Request, datastore: Any) -> Request:
        if not (labelled := datastore.datalist()):
            raise InputError("no label has been submitted yet; submit one, then train")
        return {
            **{name: _positive(request, name, default) for name, default in self.defaults.items()},
            "init_from": self.runs.chosen(request) or SHIPPED,
            "device": str(choose_device(option(request, "device") or None)),
            "datalist": [{key: Path(path) for key, path in case.items()} for case in labelled],
        }


class LeastCertain(Strategy):
    """Scores are kept with each scan until it or the model changes. A scan that was offered goes last."""

    def __init__(self, runs: Runs) -> None:
        super().__init__("The unlabelled scan that the model is least sure of")
        self.runs = runs

    def __call__(self, request: Request, datastore: Any) -> Request | None:
        with refusals_as_http():
            newest = load_model(self.runs.chosen(request)).digest
        deadline = time.monotonic() + _SCORING_SECONDS
        unlabelled = datastore.get_unlabeled_images()
        ranked: list[tuple[int, float, str]] = []
        for name in unlabelled:
            info = datastore.get_image_info(name)
            stamp = f"{newest}-{Path(info['path']).stat().st_mtime_ns}"
            if info.get("uncertainty_of") != stamp:
                if ranked and time.monotonic() > deadline:
                    continue
                info |= {"uncertainty_of": stamp, "uncertainty": self._score(request, info["path"])}
                datastore.update_image_info(name, {k: info[k] for k in ("uncertainty_of", "uncertainty")})
            if info["uncertainty"] is not None:
                offered = info.get("strategy", {}).get(request["strategy"], {}).get("ts", 0)
                ranked.append((offered, -info["uncertainty"], name))
        return (
            {"id": min(ranked)[-1], "scored": len(ranked), "unlabelled": len(unlabelled)} if ranked else None
        )

    def _score(self, request: Request, path: str) -> float | None:
        try:
            scan = read_scan(path)
            return uncertainty(_segmenter(self.runs, request, scan)(scan, probabilities=True))
        except InputError as error:
            _log.warning("not offered: %s", error)
            return None


def _segmenter(runs: Runs, request: Request, scan: Scan) -> Segmenter:
    return Segmenter(
        runs.chosen(request, scan),
        device=option(request, "device") or None,
        threshold=_positive(request, "threshold", THRESHOLD),
        force=_is_ticked(request, "force"),
    )


@cache
def _devices() -> list[str]:
    """The default first."""
    default = choose_device()
    gpus = [f"cuda:{number}" for number in range(1, torch.cuda.device_count())]
    return ["cpu"] if default.type == "cpu" else [str(default), *gpus, "cpu"]


def _is_ticked(request: Request, name: str) -> bool:
    return str(request.get(name)).lower() in ("true", "1")


def _positive(request: Request, name: str, default: float) -> float:
    try:
        if 0 < (value := float(request.get(name, default))) < math.inf:
            return int(value) if value.is_integer() else value
    except TypeError, ValueError:
        pass
    raise InputError(f"{name} must be a positive number, not {request[name]!r}; set it in Options")
