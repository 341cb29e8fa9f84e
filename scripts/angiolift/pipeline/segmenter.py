"""From a scan to its mask."""

import math
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from nibabel import Nifti1Image
from torch import Tensor

from angiolift.errors import InputError
from angiolift.io import RasAxes, affine_mm, as_scan, not_finite_notes, on_grid_of, places_of, voxels
from angiolift.pipeline.device import choose_device
from angiolift.pipeline.grid import NetworkGrid
from angiolift.pipeline.model import load_volumetric_model
from angiolift.pipeline.plausibility import warnings_for
from angiolift.pipeline.predict import predict


@dataclass(frozen=True)
class Segmentation:
    """A uint8 mask on the scan's grid, doubts about it, and notes on how the scan was read."""

    mask: Nifti1Image
    probabilities: Nifti1Image | None
    warnings: list[str]
    notes: list[str] = field(default_factory=list)


class Segmenter:
    """A model that is loaded once, for any number of scans."""

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        device: torch.device | str | None = None,
        threshold: float = 0.5,
    ) -> None:
        self.threshold = checked_threshold(threshold)
        self.device = choose_device(device)
        self.model = load_volumetric_model(model)
        self.model.network.to(self.device)

    def __call__(self, scan: str | Path | Nifti1Image, *, probabilities: bool = False) -> Segmentation:
        scan = as_scan(scan)
        grid = self.grid_for(scan)
        logits = predict(self.model.network, voxels(scan), grid, self.device)
        return self.finish(scan, logits, probabilities, in_ras=True)

    def grid_for(self, scan: Nifti1Image) -> NetworkGrid:
        """The grid on which the model reads this scan. Refuses a scan that the model cannot know."""
        source, modality = scan.extra.get("source", "the scan"), scan.extra.get("modality")
        if self.model.info.mra_only and not _may_be_mr(scan):
            raise InputError(
                f"{source}: its modality is {modality}, and these weights know MR angiography only; "
                "use --model with a model trained on such scans"
            )
        try:
            return NetworkGrid(scan.shape, affine_mm(scan), self.model.info.spacing_mm)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def finish(
        self, scan: Nifti1Image, logits: Tensor, probabilities: bool, *, in_ras: bool = False
    ) -> Segmentation:
        """Threshold logits at the scan's resolution, with its own axes or else RAS, and add any doubts."""
        axes, values = RasAxes(scan.shape, affine_mm(scan)), voxels(scan)
        # Vessels are few: marking them is faster than transposing a volume, or fetching one from a GPU.
        mask = np.zeros(scan.shape, bool, order="F")
        cut = math.log(self.threshold / (1 - self.threshold))
        (axes.orient(mask) if in_ras else mask)[_places_above(logits, cut)] = True
        chances = None
        if probabilities:
            array = logits.float().sigmoid().cpu().numpy()
            chances = on_grid_of(scan, axes.restore(array) if in_ras else array)
        doubts = warnings_for(axes.orient(values), axes.orient(mask), axes.spacing, _may_be_mr(scan))
        warned = not_finite_notes(values) + doubts
        return Segmentation(on_grid_of(scan, mask), chances, warned, scan.extra["notes"])


def segment(
    scan: str | Path | Nifti1Image,
    *,
    model: str | Path | None = None,
    device: torch.device | str | None = None,
) -> Nifti1Image:
    """Segment the vessels in a scan.

    Args:
        scan: A file or DICOM folder in any supported format, or an image in memory.
        model: A run folder. By default, the shipped weights.
        device: By default CUDA where there is one, else the CPU.

    Returns:
        A uint8 mask of 0 and 1 on the scan's grid. Doubts about it, and notes on how the scan was read,
        are raised as warnings and listed in `mask.extra["warnings"]`.

    Raises:
        InputError: If the scan or the model cannot be used.
    """
    result = Segmenter(model, device=device)(scan)
    result.mask.extra["warnings"] = [*result.notes, *result.warnings]
    for warning in result.mask.extra["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return result.mask


def checked_threshold(threshold: float) -> float:
    if not 0.001 <= threshold <= 0.999:
        raise InputError(f"the threshold must be from 0.001 to 0.999, not {threshold}")
    return threshold


def _places_above(logits: Tensor, cut: float) -> tuple[np.ndarray, ...]:
    if logits.is_cpu:
        return places_of(logits.numpy() > cut)
    return tuple((logits > cut).nonzero().T.cpu().numpy())


def _may_be_mr(scan: Nifti1Image) -> bool:
    return scan.extra.get("modality") in (None, "", "MR")
