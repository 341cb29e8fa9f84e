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
from angiolift.io import Scan, places_of, read_scan
from angiolift.networks.lift.network import LiftNet
from angiolift.pipeline.device import choose_device
from angiolift.pipeline.doubts import as_warnings, verdict_on
from angiolift.pipeline.levels import Levels
from angiolift.pipeline.model import Model, ModelName, giving_masks, load_volumetric_model, recent_model
from angiolift.pipeline.plausibility import Verdict
from angiolift.pipeline.predict import filled_out, predict, sparse_logits
from angiolift.pipeline.resampling import same_place, shape_within, to_ras_grid, voxel_size
from angiolift.pipeline.steps import Item, as_tensor

THRESHOLD = 0.5
_THRESHOLDS = (0.001, 0.999)  # The lowest and the highest that half precision can tell from 0 and 1.


@dataclass(frozen=True)
class Segmentation:
    """A uint8 mask on the scan's grid, doubts about it, and notes on how the scan was read."""

    mask: Nifti1Image
    probabilities: Nifti1Image | None
    warnings: list[str]
    notes: list[str] = field(default_factory=list)


class Segmenter:
    """A model that is loaded once, for any number of scans.

    Args:
        force: Also take a scan that is no angiogram, or that the model is unfit for, with a warning.
    """

    def __init__(
        self,
        model: Model | ModelName = None,
        *,
        device: torch.device | str | None = None,
        threshold: float = THRESHOLD,
        force: bool = False,
    ) -> None:
        self.threshold, self.force = checked_threshold(threshold), force
        self.device = choose_device(device)
        self.model = model if isinstance(model, Model) else load_volumetric_model(model)
        self.model.network.to(self.device)

    def __call__(self, scan: str | Path | Nifti1Image | Scan, *, probabilities: bool = False) -> Segmentation:
        info, scan = giving_masks(self.model).info, self.admit(read_scan(scan))
        item: Item = {"image": scan.voxels[None], "affine": scan.affine, "device": self.device}
        network, axes = self.model.network, scan.axes
        if not isinstance(network, LiftNet):
            item = self.model.preprocessing(item)
            logits = predict(network, as_tensor(item.pop("image")).to(self.device).float()[None], info)[0, 0]
            return self.finish(scan, logits, item["affine"], probabilities)
        volume, affine, levels = self.model.preprocessing.lazily(item)
        shape, (places, found) = volume.shape[1:], sparse_logits(network, volume, info)
        if shape == axes.shape and same_place(affine, axes.affine) and not probabilities:
            return self._marked(scan, np.unravel_index(places[found > self._cut], shape), levels=levels)
        logits = filled_out([(places, found)], shape, volume.stored)[0]
        del volume
        return self.finish(scan, logits, affine, probabilities)

    def admit(self, scan: Scan) -> Scan:
        """Refuse, by its header, a scan that the model cannot know."""
        self._resampling_notes(scan)
        if not self.force and (reason := self.model.info.unfit_for(scan)):
            raise InputError(
                f"{scan.source}: unfit for the model {self.model.name}: {reason}; "
                "use a model that was trained on such scans, or add --force"
            )
        return scan

    def finish(self, scan: Scan, logits: Tensor, affine: np.ndarray, probabilities: bool) -> Segmentation:
        """Bring logits from the grid that `affine` places to the scan's, cut them, and judge the result."""
        axes = scan.axes
        logits = to_ras_grid(logits, affine, axes)
        chances = (
            scan.on_grid(axes.restore(logits.float().sigmoid().cpu().numpy())) if probabilities else None
        )
        return self._marked(scan, _dense_places_above(logits, self._cut), chances)

    @property
    def _cut(self) -> float:
        return math.log(self.threshold / (1 - self.threshold))

    def _marked(
        self,
        scan: Scan,
        places: tuple[np.ndarray, ...],
        chances: Nifti1Image | None = None,
        levels: Levels | None = None,
    ) -> Segmentation:
        """Vessels are few: marking their RAS places is faster than transposing a volume, or fetching one."""
        mask = np.zeros(scan.shape, bool, order="F")
        scan.axes.orient(mask)[places] = True
        notes = [*scan.notes, *self._resampling_notes(scan)]
        return Segmentation(scan.on_grid(mask), chances, self._doubts(scan, mask, levels), notes)

    def _doubts(self, scan: Scan, mask: np.ndarray, levels: Levels | None) -> list[str]:
        verdict = verdict_on(scan, mask, levels)
        if verdict.refusal and self.model.info.mra_only and not self.force:
            raise InputError(f"{scan.source}: {verdict.refusal}; add --force to segment it anyway")
        return as_warnings(Verdict(self.model.info.unfit_for(scan), as_warnings(verdict)))

    def _resampling_notes(self, scan: Scan) -> list[str]:
        """Raises InputError for a spacing that no resampling can bridge."""
        axes = scan.axes
        try:
            shape = shape_within(axes.shape, axes.spacing, self.model.info.spacing_mm)
        except InputError as error:
            raise InputError(f"{scan.source}: {error}") from None
        nearest = voxel_size(axes.spacing * axes.shape / shape)
        return [] if shape == axes.shape else [f"segmented at {nearest}, the nearest that the model knows"]


def segment(
    scan: str | Path | Nifti1Image | Scan,
    *,
    model: ModelName = None,
    device: torch.device | str | None = None,
    force: bool = False,
) -> Nifti1Image:
    """Segment the vessels in a scan.

    Args:
        scan: A file or DICOM folder in any supported format, or an image in memory.
        model: A run folder. By default, the shipped weights.
        device: By default CUDA where it works, else the CPU.
        force: Also take a scan that is no angiogram, or that the model is unfit for, with a warning.

    Returns:
        A uint8 mask of 0 and 1 on the scan's grid. Doubts about it, and notes on how the scan was read,
        are raised as warnings and listed in `mask.extra["warnings"]`.

    Raises:
        InputError: If the scan or the model cannot be used.
    """
    device = choose_device(device)
    result = Segmenter(recent_model(model, device), device=device, force=force)(scan)
    result.mask.extra["warnings"] = [*result.notes, *result.warnings]
    for warning in result.mask.extra["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return result.mask


def checked_threshold(threshold: float) -> float:
    lowest, highest = _THRESHOLDS
    if not lowest <= threshold <= highest:
        raise InputError(f"the threshold must be from {lowest} to {highest}, not {threshold}")
    return threshold


def _dense_places_above(logits: Tensor, cut: float) -> tuple[np.ndarray, ...]:
    if logits.is_cpu:
        return places_of(logits.numpy() > cut)
    return tuple((logits > cut).nonzero().T.cpu().numpy())
