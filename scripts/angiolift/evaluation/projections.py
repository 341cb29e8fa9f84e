"""Scoring a network that segments MIPs, against the MIPs of the labels."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from angiolift.evaluation.metrics import score
from angiolift.io import Scan, read_scan
from angiolift.pipeline.model import Model
from angiolift.pipeline.predict import predict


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


def segment_projections(model: Model, scan: Scan, label: np.ndarray, device: torch.device) -> Projections:
    scan = read_scan(scan)
    item = model.preprocessing(
        {"image": scan.voxels[None], "label": label[None], "affine": scan.affine, "device": device}
    )
    logits = predict(model.network.to(device), item["image"][None], model.info.window)[0]
    return Projections(
        *(stack[0].cpu().numpy() for stack in (item["image"], item["label"], logits.sigmoid()))
    )
