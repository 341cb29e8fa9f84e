"""Running a U-Net on inputs of any size."""

from collections.abc import Callable

from monai.inferers import sliding_window_inference
from torch import Tensor
from torch.nn import functional

_WINDOW = 256  # Larger volumes go through in windows, or they would need tens of gigabytes.


def padded(unet: Callable[[Tensor], Tensor], x: Tensor, levels: int) -> Tensor:
    """`unet(x)`, with each side padded so that it halves evenly, and leaves batch norm two pixels."""
    multiple, sizes = 2 ** (levels - 1), x.shape[2:]
    margins = [side for size in reversed(sizes) for side in (0, max(2 * multiple - size, -size % multiple))]
    logits = unet(functional.pad(x, margins, mode="replicate"))
    return logits[tuple(slice(size) for size in (*logits.shape[:2], *sizes))]


def in_windows(network: Callable[[Tensor], Tensor], volumes: Tensor) -> Tensor:
    """`network(volumes)`: whole where they are small enough, and else in overlapping windows."""
    window = [min(size, _WINDOW) for size in volumes.shape[2:]]
    if window == list(volumes.shape[2:]):
        return network(volumes)
    return sliding_window_inference(volumes, window, 1, network, overlap=0.125, mode="gaussian")  # type: ignore[return-value]
