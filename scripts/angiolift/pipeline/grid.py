"""The steps around a bare or exported network, for callers who run it themselves."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from angiolift.io import RasAxes
from angiolift.pipeline.model import describe_model
from angiolift.pipeline.preprocessing import Described, Preprocessing
from angiolift.pipeline.resampling import SpacingRange, to_ras_grid, to_stored_axes
from angiolift.pipeline.steps import as_tensor


class NetworkGrid:
    """The way from one scan's grid to a network's, and back.

    Args:
        spacing_range: The model's `spacing_mm`. With None, nothing is resampled.
        preprocessing: The model's `preprocessing`. By default, the shipped model's.
    """

    def __init__(
        self,
        shape: Sequence[int],
        affine_mm: np.ndarray,
        spacing_range: SpacingRange | None = None,
        preprocessing: Sequence[Described] | None = None,
    ) -> None:
        self.axes, self._scan_affine = RasAxes(shape, affine_mm), affine_mm
        self._affine = self.axes.affine
        steps = describe_model().preprocessing if preprocessing is None else preprocessing
        self._preprocessing = Preprocessing(steps, spacing_range)

    def prepare(self, voxels: np.ndarray, device: torch.device | str = "cpu") -> Tensor:
        """The scan's stored values as the network takes them."""
        item = self._preprocessing({"image": voxels[None], "affine": self._scan_affine, "device": device})
        self._affine = item["affine"]
        return as_tensor(item["image"])[0].to(device, torch.float32)

    def to_scan_spacing(self, logits: Tensor) -> Tensor:
        """From the logits of what `prepare` gave, to RAS logits at the scan's resolution."""
        return to_ras_grid(logits, self._affine, self.axes)

    def to_scan_axes(self, ras: Tensor) -> Tensor:
        return to_stored_axes(ras, self.axes)
