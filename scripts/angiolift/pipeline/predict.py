"""One pass of a network over prepared volumes."""

from collections.abc import Callable, Sequence
from functools import cache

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

    weights = _window_weights(tuple(window))
    return sliding_window_inference(
        volumes, window, _WINDOWS_AT_ONCE, network, cval=AIR, roi_weight_map=weights
    )  # type: ignore[return-value]


@cache
def _window_weights(window: tuple[int, ...]) -> Tensor:
    """Made once, which is also before an export's tracer meets them: it cannot follow how."""
    from monai.data.utils import compute_importance_map

    return compute_importance_map(window, mode="gaussian")
