"""One pass of a network over prepared volumes."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from angiolift.pipeline.levels import AIR

_WINDOWS_AT_ONCE = 4


@torch.no_grad()
def predict(network: Callable[[Tensor], Tensor], volumes: Tensor, window: Sequence[int] | None) -> Tensor:
    """Logits for `(B, 1, X, Y, Z)`. With a `window`, the network only ever sees that size."""
    with torch.autocast("cuda", enabled=volumes.is_cuda):
        return network(volumes) if window is None else slide(network, volumes, window)


def slide(network: Callable[[Tensor], Tensor], volumes: Tensor, window: Sequence[int]) -> Tensor:
    from monai.inferers import sliding_window_inference

    return sliding_window_inference(volumes, window, _WINDOWS_AT_ONCE, network, mode="gaussian", cval=AIR)  # type: ignore[return-value]
