"""One pass of a network over one scan."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from angiolift.pipeline.grid import NetworkGrid


@torch.no_grad()
def predict(
    network: Callable[[Tensor], Tensor], voxels: np.ndarray, grid: NetworkGrid, device: torch.device
) -> Tensor:
    """RAS logits at the scan's resolution, on the device. `grid.axes.restore` gives them the scan's axes."""
    with torch.autocast("cuda", enabled=device.type == "cuda"):
        logits = network(grid.prepare(voxels, device)[None, None])[0, 0]
    return grid.to_scan_spacing(logits)
