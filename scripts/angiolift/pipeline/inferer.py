"""The pipeline as MONAI `Inferer`s, for configs, MONAI Label and other people's code."""

from collections.abc import Callable
from typing import Any

import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from torch import Tensor

from angiolift.errors import InputError
from angiolift.pipeline.description import ModelInfo
from angiolift.pipeline.grid import NetworkGrid
from angiolift.pipeline.model import describe_model
from angiolift.pipeline.predict import predict
from angiolift.pipeline.resampling import SpacingRange


class NetworkInferer(Inferer):
    """Takes volumes that have been through a model's preprocessing, and returns logits on that grid."""

    def __init__(self, info: ModelInfo) -> None:
        self.info = info

    def __call__(self, inputs: Tensor, network: Callable, *args: Any, **kwargs: Any) -> Tensor:
        logits = predict(network, inputs.as_subclass(Tensor).float(), self.info).float()
        return MetaTensor(logits).copy_meta_from(inputs) if isinstance(inputs, MetaTensor) else logits


class ScanInferer(Inferer):
    """Takes scans as they are stored, and returns logits on each scan's own grid.

    The preprocessing of the network's model happens inside, and so does its inverse. A network that came
    from neither `load_model` nor `monai.bundle.load` is taken for the shipped one.

    Args:
        spacing_mm: The range to resample into. By default, the one that the network was trained on.
    """

    def __init__(self, spacing_mm: SpacingRange | None = None) -> None:
        self.spacing_mm = spacing_mm

    def __call__(self, inputs: Tensor, network: Callable, *args: Any, **kwargs: Any) -> Tensor:
        """`inputs` is a `MetaTensor` `(B, 1, X, Y, Z)`, whose affines are RAS and in millimetres."""
        if not isinstance(inputs, MetaTensor) or inputs.ndim != 5 or inputs.shape[1] != 1:
            raise InputError(
                "ScanInferer needs a MetaTensor (B, 1, X, Y, Z) with its affine, "
                f"got a {type(inputs).__name__} {tuple(inputs.shape)}"
            )
        info = getattr(network, "model_info", None) or describe_model()
        affines = inputs.affine.cpu().reshape(-1, 4, 4).expand(len(inputs), 4, 4).numpy()
        found = []
        for scan, affine in zip(inputs.as_tensor().detach(), affines, strict=True):
            grid = NetworkGrid(scan.shape[1:], affine, self.spacing_mm or info.spacing_mm, info.preprocessing)
            volume = grid.prepare(scan[0].cpu().numpy(), inputs.device)
            logits = predict(network, volume[None, None], info)[0, 0]
            found.append(grid.to_scan_axes(grid.to_scan_spacing(logits)))
        logits = found[0][None] if len(found) == 1 else torch.stack(found)  # Stacking copies.
        return MetaTensor(logits[:, None].float()).copy_meta_from(inputs)
