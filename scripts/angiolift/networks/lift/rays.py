"""Stage one: project cells along three axes, run the 2D U-Net, and backproject a score for each cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from angiolift.chunks import in_chunks
from angiolift.networks.lift.planar import PlanarUNet

CELL = 2  # Voxels along a cell's edge.
SLAB = 8  # Cells along a ray.
_CONTRAST_GAIN = 4.0
_CHUNK_VOXELS = 1 << 20
_CHUNK_PIXELS = 1 << 16


@dataclass
class Rays:
    """What the projections say: `scores` for each cell, and for each axis `(slab, U, V, C)` features."""

    scores: Tensor
    features: list[Tensor]

    def through(self, cells: Tensor) -> list[Tensor]:
        """Backproject: the features of the three rays through each of `(N, 3)` cells."""
        found = []
        for axis, features in enumerate(self.features):
            u, v = (cells[:, other] for other in range(3) if other != axis)
            pixel = (cells[:, axis] // SLAB * features.shape[1] + u) * features.shape[2] + v
            found.append(features.flatten(0, 2).index_select(0, pixel))
        return found


class RayStage(nn.Module):
    """Thin-slab MIPs with depth give detail, and coarse MIPs of the whole scan give context."""

    def __init__(self, features: Sequence[int], context_features: Sequence[int], is_blind: bool) -> None:
        super().__init__()
        self.is_blind = is_blind
        self.unet = PlanarUNet(4, features)
        self.context_unet = PlanarUNet(6, context_features)
        # From zero, so that weights trained without context ignore it, and can still learn it later.
        self.context_out = nn.Conv2d(context_features[0], features[1], 1, bias=False)
        nn.init.zeros_(self.context_out.weight)
        self.threshold = nn.Linear(features[0], 3)
        nn.init.zeros_(self.threshold.weight)
        self.threshold.bias.data = torch.tensor([-0.1, 0.2, 0.4])
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, volume: Tensor, use_context: bool) -> Rays:
        with torch.no_grad():
            peak = cell_maxima(volume)
            size_x, size_y, size_z = peak.shape
            margins = [side for size in reversed(peak.shape) for side in (0, _to_whole_slabs(size) - size)]
            contrast = functional.pad((peak - _box_mean(peak)).mul_(_CONTRAST_GAIN), margins)
            peak = functional.pad(peak, margins, value=-1.0)
        scores, features = torch.zeros_like(peak), []
        for axis in range(3):
            along = [cells.movedim(axis, 0) for cells in (peak, contrast)]
            context = self._context(axis, *along) if use_context else None
            slabs = [cells.unflatten(0, (-1, SLAB)) for cells in along]
            rows = 1 if torch.compiler.is_exporting() else _CHUNK_PIXELS // along[0][0].numel()
            score, feature = in_chunks(partial(self._read_slabs, context), *slabs, rows=rows)
            scores += score.flatten(0, 1).movedim(0, axis)
            features.append(feature)
            del score
        return Rays(scores[:size_x, :size_y, :size_z], features)

    def _context(self, axis: int, peak: Tensor, contrast: Tensor) -> Tensor:
        views = functional.max_pool2d(torch.stack([peak.amax(0), contrast.amax(0), peak.mean(0)]), 2)
        which = torch.eye(3, device=peak.device)[axis, :, None, None].expand_as(views)
        return self.context_out(self.context_unet(torch.cat([views, which])[None]))

    def _read_slabs(self, context: Tensor | None, peak: Tensor, contrast: Tensor) -> tuple[Tensor, Tensor]:
        peak, contrast = peak.contiguous(), contrast.contiguous()
        mip, sharpest = peak.amax(1), contrast.amax(1)
        # A weighted mean depth: unlike an argmax, it does not jump when two cells nearly tie.
        weights = contrast.relu().square_()
        positions = torch.linspace(-1, 1, SLAB, device=peak.device)[:, None, None]
        depth = (weights * positions).sum(1) / (weights.sum(1) + 0.1)
        images = torch.stack([mip, sharpest, depth, peak.mean(1)], -1).permute(0, 3, 1, 2)
        features = self.unet(images, context).permute(0, 2, 3, 1)
        if self.is_blind:
            features = torch.zeros_like(features)
        # Each ray sets its own threshold, so that its score lands on the vessel and not along its length.
        bias, on_peak, on_contrast = (4 * self.threshold(features).float()).movedim(-1, 0).contiguous()
        score = torch.addcmul((bias - on_peak * mip)[:, None], on_peak[:, None], peak)
        return score.addcmul_(on_contrast[:, None], contrast), features


def _to_whole_slabs(size: int) -> int:
    return (size + SLAB - 1) // SLAB * SLAB


def cell_maxima(volume: Tensor) -> Tensor:
    """The brightest voxel of each cell. One axis at a time is ten times faster than `max_pool3d`."""

    def starts(axis: int) -> Tensor:
        return torch.arange(0, volume.shape[axis], CELL, device=volume.device)

    def pair_up(x: Tensor, axis: int, first: Tensor) -> Tensor:
        second = (first + 1).clamp(max=volume.shape[axis] - 1)
        return torch.maximum(x.index_select(axis, first), x.index_select(axis, second))

    def pool(planes: Tensor) -> tuple[Tensor]:
        columns = pair_up(pair_up(volume, 0, planes), 1, starts(1))
        if torch.compiler.is_exporting():  # max_pool1d would fix the size.
            return (pair_up(columns, 2, starts(2)),)
        return (functional.max_pool1d(columns, CELL, ceil_mode=True),)

    rows = 1 if torch.compiler.is_exporting() else _CHUNK_VOXELS // volume[0].numel()
    return in_chunks(pool, starts(0), rows=rows)[0]


def _box_mean(cells: Tensor) -> Tensor:
    x = functional.pad(cells[None, None], (1,) * 6, mode="replicate")[0, 0]
    x = (x[:-2] + x[1:-1]).add_(x[2:])
    x = (x[:, :-2] + x[:, 1:-1]).add_(x[:, 2:])
    return (x[:, :, :-2] + x[:, :, 1:-1]).add_(x[:, :, 2:]).div_(27)
