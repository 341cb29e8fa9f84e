"""The loss that trains all three stages of `lift` at once."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from angiolift.networks.lift.network import Stages
from angiolift.networks.lift.rays import cell_maxima


class LiftLoss(nn.Module):
    """Dice plus cross-entropy on the voxels that pass, and a cross-entropy for each gate.

    A gate that weighs a miss `w` times a false alarm learns to pass what has a chance of 1 in `w`.
    """

    def __init__(self, cell_miss: float = 60.0, voxel_miss: float = 30.0) -> None:
        super().__init__()
        self.cell_miss, self.voxel_miss = cell_miss, voxel_miss

    def forward(self, outputs: list[Stages], labels: Tensor) -> Tensor:
        return torch.stack(
            [self._one(*pair) for pair in zip(outputs, labels[:, 0].float(), strict=True)]
        ).mean()

    def _one(self, stages: Stages, label: Tensor) -> Tensor:
        loss = _cross_entropy(stages.ray_scores, cell_maxima(label), self.cell_miss)
        loss = loss + 0.3 * _cross_entropy(
            stages.sifted_scores, label.take(stages.sifted_positions), self.voxel_miss
        )
        truth = label.take(stages.positions)
        for logits in stages.logits:
            chance = logits.float().sigmoid()
            dice = (2 * (chance * truth).sum() + 1) / (chance.sum() + truth.sum() + 1)
            weight = 1 if logits is stages.logits[-1] else 0.15
            loss = loss + weight * (1 - dice + _cross_entropy(logits, truth, 2.0))
        return loss


def _cross_entropy(scores: Tensor, truth: Tensor, miss: float = 1.0) -> Tensor:
    weight = torch.tensor(miss, device=scores.device)
    total = functional.binary_cross_entropy_with_logits(
        scores.float(), truth, pos_weight=weight, reduction="sum"
    )
    return total / max(truth.numel(), 1000)
