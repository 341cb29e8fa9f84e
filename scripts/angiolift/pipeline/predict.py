"""One pass of a network over prepared volumes."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from angiolift.chunks import allocate
from angiolift.networks.lift.network import REJECTED, LiftNet
from angiolift.networks.lift.volumes import Volumes
from angiolift.pipeline.description import ModelInfo
from angiolift.pipeline.levels import AIR
from angiolift.pipeline.lumps import least_sureness

_WINDOWS_AT_ONCE = 4


@torch.no_grad()
def predict(network: Callable[[Tensor], Tensor], volumes: Tensor, info: ModelInfo) -> Tensor:
    """Logits for `(B, 1, X, Y, Z)`, got as the network's model describes."""
    if isinstance(network, LiftNet) and not network.training:
        found = [sparse_logits(network, Volumes(volume), info) for volume in volumes]
        return filled_out(found, volumes.shape[2:], volumes)[:, None]
    with _precision(volumes, info):
        logits = network(volumes) if info.window is None else slide(network, volumes, info.window)
    if logits.dtype == torch.bfloat16:  # NumPy has no such type.
        logits = logits.float()
    if not info.joins_pieces:
        return logits
    from angiolift.pipeline.joining import join_pieces

    joined = logits.float().cpu().contiguous()
    for each in joined.numpy()[:, 0]:
        join_pieces(each)
    return joined.to(logits.device)


@torch.no_grad()
def sparse_logits(network: LiftNet, volume: Volumes, info: ModelInfo) -> tuple[np.ndarray, np.ndarray]:
    """`predict` for one volume, as flat indices and their logits. All the others are `REJECTED`."""
    with _precision(volume.stored, info):
        positions, found = network.passed(volume)
    places, logits = positions.cpu().numpy(), found.float().cpu().numpy()
    if not info.joins_pieces:
        return places, logits
    from angiolift.pipeline.joining import joined

    return places, joined(places, logits, volume.shape[1:], least_sureness(places[logits > 0], volume))


def filled_out(found: Sequence[tuple[np.ndarray, np.ndarray]], shape: Sequence[int], like: Tensor) -> Tensor:
    """`(B, X, Y, Z)` from each volume's `sparse_logits`, on the device of `like`."""
    dense = allocate((len(found), *shape), like.new_empty(0, dtype=torch.float32)).fill_(REJECTED)
    for volume, sparse in zip(dense, found, strict=True):
        volume.put_(*(torch.from_numpy(each).to(like.device) for each in sparse))
    return dense


def _precision(volumes: Tensor, info: ModelInfo) -> torch.autocast:
    # Without instructions of its own, a CPU is far slower in bfloat16.
    is_halved = volumes.is_cuda or (info.allows_bfloat16 and torch.cpu._is_avx512_bf16_supported())
    return torch.autocast("cuda" if volumes.is_cuda else "cpu", enabled=is_halved)


def slide(network: Callable[[Tensor], Tensor], volumes: Tensor, window: Sequence[int]) -> Tensor:
    from monai.inferers import sliding_window_inference

    weights = _window_weights(tuple(window))
    logits = sliding_window_inference(
        volumes, window, _WINDOWS_AT_ONCE, network, cval=AIR, roi_weight_map=weights
    )
    assert isinstance(logits, Tensor)
    return logits


@cache
def _window_weights(window: tuple[int, ...]) -> Tensor:
    """Made once, which is also before an export's tracer meets them: it cannot follow how."""
    from monai.data.utils import compute_importance_map

    return compute_importance_map(window, mode="gaussian")
