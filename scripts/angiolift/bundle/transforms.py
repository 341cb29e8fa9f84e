"""The two ends of the pipeline as MONAI transforms. `ScanInferer` goes between them."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from monai.data import MetaTensor
from monai.transforms import Transform
from torch.utils.data._utils.collate import default_collate_fn_map

from angiolift.bundle.values import as_flag, as_label_values
from angiolift.datasets import Case, load_case
from angiolift.io import Scan, read_scan, voxels
from angiolift.pipeline.segmenter import Segmenter
from angiolift.pipeline.steps import as_tensor

default_collate_fn_map[Scan] = lambda scans, **_: scans  # Torch's way to let a loader batch a new type.


class LoadScand(Transform):
    """Reads "image", and "label" if there is one, in any format and with all of angiolift's checks.

    "image" becomes a `MetaTensor` `(1, X, Y, Z)` of stored values, and "label" a boolean one on the same
    grid. "scan" keeps the header, from which a mask takes its grid.
    """

    def __init__(
        self, series: int | str | None = None, label_values: Sequence[float] | float | None = None
    ) -> None:
        self.series = series
        self.label_values = as_label_values(label_values)

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        if "affine" in data:  # A phantom, which comes ready.
            return dict(data)
        volumes, data = {}, dict(data)
        source = data.pop("source", None)  # One of a study's angiograms, in a folder run.
        if data.get("label"):
            case = Case("", data["image"], data["label"])
            scan, volumes["label"] = load_case(case, label_values=self.label_values)
            scan = read_scan(scan)
        else:
            scan = source.read() if source else read_scan(data["image"], series=self.series)
        volumes["image"] = scan.voxels
        affine = scan.affine
        # MONAI Label writes its mask with the original affine and shape.
        meta = {"affine": affine, "original_affine": affine, "spatial_shape": scan.shape}
        meta["filename_or_obj"] = str(data["image"])
        tensors = {key: MetaTensor(as_tensor(value)[None], meta=dict(meta)) for key, value in volumes.items()}
        return {**data, **tensors, "scan": scan}


class MaskScand(Transform):
    """Turns the logits in "pred" into a uint8 mask, and adds "warnings" and "probabilities" (or None)."""

    def __init__(self, segmenter: Segmenter, probabilities: bool | str = False) -> None:
        self.segmenter, self.probabilities = segmenter, as_flag("probabilities", probabilities)

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        scan, logits = self.segmenter.admit(data["scan"]), data["pred"].as_tensor()[0]
        result = self.segmenter.finish(scan, logits, data["image"].affine.cpu().numpy(), self.probabilities)
        mask = MetaTensor(as_tensor(voxels(result.mask))[None], affine=torch.from_numpy(scan.affine))
        return {
            **data,
            "pred": mask,
            "warnings": result.warnings,
            "notes": result.notes,
            "probabilities": result.probabilities,
        }
