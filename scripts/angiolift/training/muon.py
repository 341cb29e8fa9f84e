"""The optimiser of the shipped weights."""

from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_FEWEST_OUTPUTS = 8  # Narrower layers give scores, and learn better by AdamW.
_QUINTIC = (3.4445, -4.775, 2.0315)  # Five rounds of it bring every singular value near 1.


class Muon(torch.optim.AdamW):
    """AdamW, except that hidden layers step along their orthogonalised momentum (Jordan et al., 2024).

    `torch.optim.Muon` takes neither convolutions nor biases. Both kinds of step have about the same size.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        if getattr(
            self, "found_inf", 0
        ):  # Mixed precision leaves it to a fused optimiser to skip such a step.
            return None
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.ndim > 1 and len(weight) >= _FEWEST_OUTPUTS:
                    if not (state := self.state[weight]):  # AdamW loads no state without a step.
                        state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                    momentum = state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
                    direction = _orthogonal(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(
                        direction.view(weight.shape), alpha=0.2 * group["lr"] * max(direction.shape) ** 0.5
                    )
                    weight.grad = None  # So that AdamW passes it by.
        return super().step(closure)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    a, b, c = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-9)
    for _ in range(5):
        square = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(square, square, square, beta=b, alpha=c), matrix, beta=a)
    return matrix
