"""One pass of a network over prepared volumes."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from angiolift.pipeline.levels import AIR

_WINDOWS_AT_ONCE = 4


@torch.no_grad()
def predict(
    network: Callable[[Tensor], Tensor],
    volumes: Tensor,
    window: Sequence[int] | None = None,
    joins_pieces: bool = False,
) -> Tensor:
    """Logits for `(B, 1, X, Y, Z)`. The two options are those of the network's `ModelInfo`."""
    with torch.autocast("cuda", enabled=volumes.is_cuda):
        logits = network(volumes) if window is None else slide(network, volumes, window)
    if not joins_pieces:
        return logits
    from angiolift.pipeline.joining import join_pieces

    joined = logits.float().cpu().contiguous()
    for each in joined.numpy()[:, 0]:
        join_pieces(each)
    return joined.to(logits.device)


def slide(network: Callable[[Tensor], Tensor], volumes: Tensor, window: Sequence[int]) -> Tensor:
    from monai.inferers import sliding_window_inference

    return sliding_window_inference(volumes, window, _WINDOWS_AT_ONCE, network, mode="gaussian", cval=AIR)  # type: ignore[return-value]
