"""What the server does for Slicer. MONAI Label's stock bundle tasks are not used: they take one set of
preprocessing settings for all weights, load weights loosely, and expect training to overwrite models/."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fastapi import HTTPException
from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from monailabel.interfaces.tasks.strategy import Strategy
from monailabel.interfaces.tasks.train import TrainTask
from monailabel.utils.others.generic import device_list, name_to_device

from angiolift.bundle.training import train
from angiolift.errors import InputError
from angiolift.io import MASK_SUFFIXES, image_suffix, load_scan, save_mask
from angiolift.label.runs import CHOICE, SHIPPED, Runs
from angiolift.label.uncertainty import uncertainty
from angiolift.pipeline.segmenter import Segmenter

Request = dict[str, Any]

_log = logging.getLogger(__name__)
# Gentler than training from nothing, so that a few labels do not undo what the weights know.
_FINE_TUNING = {"max_epochs": 5, "steps_per_epoch": 100, "learning_rate": 0.001}
_SCORING_SECONDS = 20  # Slicer waits for the answer.


class Segment(InferTask):
    def __init__(self, runs: Runs) -> None:
        super().__init__(InferType.SEGMENTATION, {"vessel": 1}, 3, "Blood vessels in 3D MR angiography")
        self.runs = runs

    def config(self) -> Request:
        return {CHOICE: self.runs.choices(), "device": device_list(), "threshold": 0.5}

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: Request) -> tuple[str, Request]:
        with refusals_as_http():
            if not request["image"]:
                raise InputError("the server has no scan of that name")
            scan, segmenter = load_scan(request["image"]), _segmenter(self.runs, request)
            result = segmenter(scan)
            own = image_suffix(request["image"])
            suffix = image_suffix(f"mask{request.get('result_extension') or own}")
            handle, path = tempfile.mkstemp(suffix if suffix in MASK_SUFFIXES else ".nii.gz")
            os.close(handle)
            save_mask(result.mask, path, scan=scan, overwrite=True)  # The server deletes it once sent.
        doubts = [*result.warnings, *scan.extra["notes"]]
        for doubt in doubts:
            _log.warning("%s: %s", request["image"], doubt)
        made_by = {"model": segmenter.model.name, "model_sha256": segmenter.model.digest}
        return path, {"label_names": self.labels, "warnings": doubts, **made_by}


class FineTune(TrainTask):
    def __init__(self, runs: Runs) -> None:
        super().__init__("Fine-tune on the submitted labels, into a new run")
        self.runs = runs

    def config(self) -> Request:
        return {CHOICE: self.runs.choices(), "device": device_list(), **_FINE_TUNING}

    def stats(self) -> Request:
        return self.runs.progress()

    def __call__(self, request: Request, datastore: Any) -> Request:
        with refusals_as_http():
            if not (labelled := datastore.datalist()):
                raise InputError("no label has been submitted yet; submit one, then train")
            start = self.runs.chosen(request) or SHIPPED
            settings = {name: request.get(name, default) for name, default in _FINE_TUNING.items()}
            settings["train#dataset#data"] = [{k: Path(v) for k, v in case.items()} for case in labelled]
            with self.runs.new_run() as folder:
                device = name_to_device(request.get("device"))
                train(output_dir=folder, init_from=start, device=device, **settings)
        return {"run": folder.name}


class LeastCertain(Strategy):
    """Scores are kept with each scan until it or the model changes. A scan that was offered goes last."""

    def __init__(self, runs: Runs) -> None:
        super().__init__("The unlabelled scan that the model is least sure of")
        self.runs = runs

    def __call__(self, request: Request, datastore: Any) -> Request | None:
        with refusals_as_http():
            segmenter = _segmenter(self.runs, request)
        deadline = time.monotonic() + _SCORING_SECONDS
        unlabelled = datastore.get_unlabeled_images()
        ranked: list[tuple[int, float, str]] = []
        for name in unlabelled:
            info = datastore.get_image_info(name)
            stamp = f"{segmenter.model.digest}-{Path(info['path']).stat().st_mtime_ns}"
            if info.get("uncertainty_of") != stamp:
                if ranked and time.monotonic() > deadline:
                    continue
                info |= {"uncertainty_of": stamp, "uncertainty": _score(segmenter, info["path"])}
                datastore.update_image_info(name, {k: info[k] for k in ("uncertainty_of", "uncertainty")})
            if info["uncertainty"] is not None:
                offered = info.get("strategy", {}).get(request["strategy"], {}).get("ts", 0)
                ranked.append((offered, -info["uncertainty"], name))
        return (
            {"id": min(ranked)[-1], "scored": len(ranked), "unlabelled": len(unlabelled)} if ranked else None
        )


def _segmenter(runs: Runs, request: Request) -> Segmenter:
    options = {"threshold": float(request["threshold"])} if "threshold" in request else {}
    return Segmenter(runs.chosen(request), device=name_to_device(request.get("device")), **options)


def _score(segmenter: Segmenter, path: str) -> float | None:
    try:
        return uncertainty(segmenter(path, probabilities=True))
    except InputError as error:
        _log.warning("not offered: %s", error)
        return None


@contextmanager
def refusals_as_http() -> Iterator[None]:
    """So that the client sees the cause."""
    try:
        yield
    except InputError as error:
        raise HTTPException(422, str(error)) from None
