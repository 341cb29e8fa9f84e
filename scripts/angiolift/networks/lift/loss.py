"""The loss that trains all three stages of `lift` at once."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from angiolift.networks.lift.network import REJECTED, LiftNet, Stages
from angiolift.networks.lift.volumes import Volumes

Loss = Callable[[Tensor, Tensor], Tensor]
_VOXEL_GATE_WEIGHT, _EARLY_ROUND_WEIGHT = 0.3, 0.15  # Beside 1 for the cells' gate and for the last logits.
_LAST_MISS = 1.7  # What a missed voxel weighs, in false alarms, once it has passed both gates.
_FEWEST_COUNTED = 1000  # A handful of voxels must not weigh as much as a whole patch.


def loss_for(network: nn.Module, loss: Loss) -> Loss:
    """In training `lift` gives its stages, and not logits: any other loss is put into a `LiftLoss`."""
    return LiftLoss(last=loss) if isinstance(network, LiftNet) and not isinstance(loss, LiftLoss) else loss


class LiftLoss(nn.Module):
    """Dice plus cross-entropy on the voxels that pass, and a cross-entropy for each gate.

    A gate that weighs a miss `w` times a false alarm learns to pass what has a chance of 1 in `w`.

    Args:
        last: Any loss of logits and labels `(B, 1, X, Y, Z)`, to judge the last logits instead.
    """

    def __init__(self, cell_miss: float = 60.0, voxel_miss: float = 30.0, last: Loss | None = None) -> None:
        super().__init__()
        self.cell_miss, self.voxel_miss, self.last = cell_miss, voxel_miss, last

    def forward(self, stages: Stages, labels: Tensor) -> Tensor:
        labels = labels.float()
        cells = Volumes(labels[:, 0]).cell_maxima()
        loss = _cross_entropy(stages.ray_scores, cells, self.cell_miss).sum() / max(
            cells[0].numel(), _FEWEST_COUNTED
        )
        sifted, passed = (_Voxels(labels, each) for each in (stages.sifted_positions, stages.positions))
        loss = loss + _VOXEL_GATE_WEIGHT * sifted.cross_entropy(stages.sifted_scores, self.voxel_miss)
        *early, logits = stages.logits
        for each in early:
            loss = loss + _EARLY_ROUND_WEIGHT * passed.dice_and_cross_entropy(each)
        if self.last is None:
            return (loss + passed.dice_and_cross_entropy(logits)) / len(labels)
        dense = labels.new_full((labels.numel(),), REJECTED).scatter(0, stages.positions, logits.float())
        return loss / len(labels) + self.last(dense.view(labels.shape), labels).mean()


class _Voxels:
    """Some voxels of a batch. Its losses are sums over the volumes, so that each weighs the same."""

    def __init__(self, labels: Tensor, positions: Tensor) -> None:
        self._truth, self._owners = labels.take(positions), positions // labels[0].numel()
        self._volumes = len(labels)
        self._counts = self._sums(torch.ones_like(self._truth)).clamp(min=_FEWEST_COUNTED)

    def cross_entropy(self, scores: Tensor, miss: float) -> Tensor:
        return (self._sums(_cross_entropy(scores, self._truth, miss)) / self._counts).sum()

    def dice_and_cross_entropy(self, logits: Tensor) -> Tensor:
        chance = logits.float().sigmoid()
        dice = (2 * self._sums(chance * self._truth) + 1) / (self._sums(chance + self._truth) + 1)
        return (1 - dice).sum() + self.cross_entropy(logits, _LAST_MISS)

    def _sums(self, values: Tensor) -> Tensor:
        return values.new_zeros(self._volumes).index_add(0, self._owners, values)


def _cross_entropy(scores: Tensor, truth: Tensor, miss: float) -> Tensor:
    weight = torch.full((), miss, device=scores.device)
    return functional.binary_cross_entropy_with_logits(
        scores.float(), truth, pos_weight=weight, reduction="none"
    )
