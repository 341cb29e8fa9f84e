"""The loss that trains all three stages of `lift` at once."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from angiolift.networks.lift.network import REJECTED, LiftNet, Stages
from angiolift.networks.lift.rays import cell_maxima

Loss = Callable[[Tensor, Tensor], Tensor]
_VOXEL_GATE_WEIGHT, _EARLY_ROUND_WEIGHT = 0.3, 0.15  # Beside 1 for the cells' gate and for the last logits.
_LAST_MISS = 2.0  # What a missed voxel weighs, in false alarms, once it has passed both gates.
_FEWEST_COUNTED = 1000  # A handful of voxels must not weigh as much as a whole patch.


def loss_for(network: nn.Module, loss: Loss) -> Loss:
    """In training `lift` gives its stages, and not logits: any other loss is put into a `LiftLoss`."""
    return LiftLoss(last=loss) if isinstance(network, LiftNet) and not isinstance(loss, LiftLoss) else loss


class LiftLoss(nn.Module):
    """Dice plus cross-entropy on the voxels that pass, and a cross-entropy for each gate.

    A gate that weighs a miss `w` times a false alarm learns to pass what has a chance of 1 in `w`.

    Args:
        last: Any loss of logits and labels `(1, 1, X, Y, Z)`, to judge the last logits instead.
    """

    def __init__(self, cell_miss: float = 60.0, voxel_miss: float = 30.0, last: Loss | None = None) -> None:
        super().__init__()
        self.cell_miss, self.voxel_miss, self.last = cell_miss, voxel_miss, last

    def forward(self, outputs: list[Stages], labels: Tensor) -> Tensor:
        return torch.stack(
            [self._one(*pair) for pair in zip(outputs, labels[:, 0].float(), strict=True)]
        ).mean()

    def _one(self, stages: Stages, label: Tensor) -> Tensor:
        loss = _cross_entropy(stages.ray_scores, cell_maxima(label), self.cell_miss)
        loss = loss + _VOXEL_GATE_WEIGHT * _cross_entropy(
            stages.sifted_scores, label.take(stages.sifted_positions), self.voxel_miss
        )
        truth = label.take(stages.positions)
        *early, logits = stages.logits
        for each in early:
            loss = loss + _EARLY_ROUND_WEIGHT * _dice_and_cross_entropy(each, truth)
        if self.last is None:
            return loss + _dice_and_cross_entropy(logits, truth)
        dense = label.new_full((label.numel(),), REJECTED).scatter(0, stages.positions, logits.float())
        return loss + self.last(dense.view(1, 1, *label.shape), label[None, None]).mean()


def _dice_and_cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    chance = logits.float().sigmoid()
    dice = (2 * (chance * truth).sum() + 1) / (chance.sum() + truth.sum() + 1)
    return 1 - dice + _cross_entropy(logits, truth, _LAST_MISS)


def _cross_entropy(scores: Tensor, truth: Tensor, miss: float = 1.0) -> Tensor:
    weight = torch.tensor(miss, device=scores.device)
    total = functional.binary_cross_entropy_with_logits(
        scores.float(), truth, pos_weight=weight, reduction="sum"
    )
    return total / max(truth.numel(), _FEWEST_COUNTED)
