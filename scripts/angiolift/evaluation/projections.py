"""Scoring a network that segments MIPs, against the MIPs of the labels."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from nibabel import Nifti1Image

from angiolift.evaluation.metrics import score
from angiolift.io import affine_mm, voxels
from angiolift.pipeline.grid import NetworkGrid, resample
from angiolift.pipeline.model import Model


@dataclass(frozen=True)
class Projections:
    """A scan's MIPs, those of its label, and the network's probabilities: each `(width, Z, views)`."""

    image: np.ndarray
    label: np.ndarray
    chances: np.ndarray

    def score(self, threshold: float = 0.5) -> dict[str, float]:
        """The figures of all views together. A distance between pixels is none in the patient."""
        label, chances = (np.concatenate(a.transpose(2, 0, 1))[..., None] for a in (self.label, self.chances))
        return score(chances > threshold, label, np.eye(4), chances) | {"hd95_mm": math.nan}


@torch.no_grad()
def segment_projections(
    model: Model, scan: Nifti1Image, label: np.ndarray, device: torch.device
) -> Projections:
    network: Any = model.network.to(device)
    grid = NetworkGrid(scan.shape, affine_mm(scan), model.info.spacing_mm)
    image = network.project(grid.prepare(voxels(scan), device))
    truth = torch.from_numpy(grid.axes.orient(label).copy()).to(device)
    if grid.is_resampled:
        truth = resample(truth.float(), grid.shape) > 0.5
    chances = network(image[None, None])[0, 0].sigmoid()
    return Projections(*(stack.cpu().numpy() for stack in (image, network.project(truth), chances)))
