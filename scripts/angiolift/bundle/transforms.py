"""The two ends of the pipeline as MONAI transforms. `ScanInferer` goes between them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import Orientation, Transform

from angiolift.bundle.overrides import as_flag
from angiolift.datasets import Case, load_case
from angiolift.io import affine_mm, load_scan, voxels
from angiolift.pipeline.segmenter import Segmenter


class LoadScand(Transform):
    """Reads "image", and "label" if there is one, in any format and with all of angiolift's checks.

    "image" becomes a `MetaTensor` `(1, X, Y, Z)` of stored values, and "label" a boolean one on the same
    grid. "scan" keeps the header, from which a mask takes its grid.
    """

    def __init__(
        self, series: int | None = None, label_values: Sequence[float] | float | None = None
    ) -> None:
        self.series = series
        self.label_values = None if label_values is None else np.ravel(label_values).astype(float).tolist()

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        volumes = {}
        if data.get("label"):
            case = Case("", data["image"], data["label"])
            scan, volumes["label"] = load_case(case, label_values=self.label_values)
        else:
            scan = load_scan(data["image"], series=self.series)
        volumes["image"] = voxels(scan)
        affine = affine_mm(scan)
        # MONAI Label writes its mask with the original affine and shape.
        meta = {"affine": affine, "original_affine": affine, "spatial_shape": scan.shape}
        meta["filename_or_obj"] = str(data["image"])
        tensors = {key: MetaTensor(_tensor(value), meta=dict(meta)) for key, value in volumes.items()}
        return {**data, **tensors, "scan": scan}


class MaskScand(Transform):
    """Turns the logits in "pred" into a uint8 mask, and adds "warnings" and "probabilities" (or None)."""

    def __init__(self, segmenter: Segmenter, probabilities: bool | str = False) -> None:
        self.segmenter, self.probabilities = segmenter, as_flag("probabilities", probabilities)
        self.to_ras = Orientation("RAS", labels=(("L", "R"), ("P", "A"), ("I", "S")))

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        scan, logits = data["scan"], self.to_ras(data["pred"]).as_tensor()[0]  # type: ignore[attr-defined]
        result = self.segmenter.finish(scan, self.segmenter.grid_for(scan), logits, self.probabilities)
        mask = MetaTensor(_tensor(voxels(result.mask)), affine=torch.from_numpy(affine_mm(scan)))
        return {**data, "pred": mask, "warnings": result.warnings, "probabilities": result.probabilities}


def _tensor(volume: np.ndarray) -> torch.Tensor:
    is_shareable = min(volume.strides) >= 0 and volume.flags.writeable
    return torch.from_numpy(volume if is_shareable else volume.copy(order="K"))[None]
