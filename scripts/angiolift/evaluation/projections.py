"""Scoring a network that segments MIPs, against the MIPs of the labels."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from angiolift.evaluation.metrics import score
from angiolift.io import Scan
from angiolift.pipeline.model import Model
from angiolift.pipeline.predict import predict


@dataclass(frozen=True)
class Projections:
    """A scan's MIPs, those of its label, and the network's probabilities: each `(width, Z, views)`."""

    image: np.ndarray
    label: np.ndarray
    chances: np.ndarray

    @classmethod
    def of(cls, image: Tensor, label: Tensor, logits: Tensor) -> Self:
        """From stacks with a channel axis, as the preprocessing and the network leave them."""
        return cls(*(stack[0].cpu().numpy() for stack in (image, label, logits.float().sigmoid())))

    def score(self, threshold: float = 0.5) -> dict[str, float]:
        """The figures of all views together. A distance between pixels is none in the patient."""
        label, chances = (np.concatenate(a.transpose(2, 0, 1))[..., None] for a in (self.label, self.chances))
        return score(chances > threshold, label, np.eye(4), chances) | {"hd95_mm": math.nan}


def segment_projections(model: Model, scan: Scan, label: np.ndarray, device: torch.device) -> Projections:
    item = model.preprocessing(
        {"image": scan.voxels[None], "label": label[None], "affine": scan.affine, "device": device}
    )
    logits = predict(model.network.to(device), item["image"][None], model.info)[0]
    return Projections.of(item["image"], item["label"], logits)
