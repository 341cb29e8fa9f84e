"""The pipeline as a MONAI `Inferer`, for configs, MONAI Label and other people's code."""

from collections.abc import Callable
from typing import Any

import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from torch import Tensor

from angiolift.errors import InputError
from angiolift.pipeline.grid import NetworkGrid, SpacingRange
from angiolift.pipeline.predict import predict


class ScanInferer(Inferer):
    """Takes scans as they are stored, and returns logits on each scan's own grid.

    Orientation, resampling and normalisation happen inside, and so do their inverses.

    Args:
        spacing_mm: The range that the network was trained on: `load_model(...).info.spacing_mm`.
    """

    def __init__(self, spacing_mm: SpacingRange) -> None:
        self.spacing_mm = spacing_mm

    def __call__(self, inputs: Tensor, network: Callable, *args: Any, **kwargs: Any) -> Tensor:
        """`inputs` is a `MetaTensor` `(B, 1, X, Y, Z)`, whose affines are RAS and in millimetres."""
        if not isinstance(inputs, MetaTensor) or inputs.ndim != 5 or inputs.shape[1] != 1:
            raise InputError(
                "ScanInferer needs a MetaTensor (B, 1, X, Y, Z) with its affine, "
                f"got a {type(inputs).__name__} {tuple(inputs.shape)}"
            )
        affines = inputs.affine.cpu().reshape(-1, 4, 4).expand(len(inputs), 4, 4).numpy()
        found = []
        for scan, affine in zip(inputs.as_tensor().detach(), affines, strict=True):
            grid = NetworkGrid(scan.shape[1:], affine, self.spacing_mm)
            found.append(grid.to_scan_axes(predict(network, scan[0].cpu().numpy(), grid, inputs.device)))
        logits = found[0][None] if len(found) == 1 else torch.stack(found)  # Stacking copies.
        return MetaTensor(logits[:, None].float()).copy_meta_from(inputs)
