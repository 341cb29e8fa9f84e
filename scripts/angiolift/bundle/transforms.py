"""The two ends of the pipeline as MONAI transforms. A model's preprocessing and network go between them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from monai.data import MetaTensor
from monai.transforms import Transform
from torch.utils.data._utils.collate import default_collate_fn_map

from angiolift.bundle.values import as_flag, as_label_values
from angiolift.datasets import Case, load_case
from angiolift.io import Scan, read_scan, voxels
from angiolift.pipeline.segmenter import Segmenter
from angiolift.pipeline.steps import Item, as_tensor, with_meta

default_collate_fn_map[Scan] = lambda scans, **_: scans  # Torch's way to let a loader batch a new type.


class LoadScand(Transform):
    """Reads "image", and "label" if there is one, in any format and with all of angiolift's checks.

    "image" becomes a `MetaTensor` `(1, X, Y, Z)` of stored values, and "label" a boolean one on the same
    grid. "scan" and "scan_label" keep both as they were read, whatever later transforms do.

    Args:
        check: Raises for a scan that should go no further, as `Segmenter.admit` does.
    """

    def __init__(
        self,
        series: int | str | None = None,
        label_values: Sequence[float] | float | None = None,
        check: Callable[[Scan], object] | None = None,
    ) -> None:
        self.series, self.label_values, self.check = series, as_label_values(label_values), check

    def __call__(self, data: Mapping[str, Any]) -> Item:
        item = dict(data)
        if "affine" in item:  # A phantom, which comes ready.
            return item
        source = item.pop("source", None)  # One of a study's angiograms, in a folder run.
        if path := item.pop("label", None):
            scan, label = load_case(Case("", item["image"], path), label_values=self.label_values)
            item["label"] = item["scan_label"] = label[None]
        else:
            scan = source.read() if source else read_scan(item["image"], series=self.series)
        if self.check:
            self.check(scan)
        # MONAI Label writes its mask with the original affine and shape.
        meta = {
            "original_affine": scan.affine,
            "spatial_shape": scan.shape,
            "filename_or_obj": str(item["image"]),
        }
        return with_meta(item | {"image": scan.voxels[None], "affine": scan.affine, "scan": scan}, meta)


class MaskScand(Transform):
    """Turns the logits in "pred", on the grid of "image", into a uint8 mask on the scan's own.

    "label" returns to that grid too. It adds "warnings", "notes" and "probabilities" (or None).
    """

    def __init__(self, segmenter: Segmenter, probabilities: bool | str = False) -> None:
        self.segmenter, self.probabilities = segmenter, as_flag("probabilities", probabilities)

    def __call__(self, data: Mapping[str, Any]) -> Item:
        scan, logits = self.segmenter.admit(data["scan"]), data["pred"].as_tensor()[0]
        result = self.segmenter.finish(scan, logits, data["image"].affine.cpu().numpy(), self.probabilities)
        volumes = {"pred": voxels(result.mask)[None]} | (
            {"label": data["scan_label"]} if "label" in data else {}
        )
        placed = {
            key: MetaTensor(as_tensor(value), affine=torch.tensor(scan.affine))
            for key, value in volumes.items()
        }
        said = {"warnings": result.warnings, "notes": result.notes}
        return {**data, **placed, **said, "probabilities": result.probabilities}
