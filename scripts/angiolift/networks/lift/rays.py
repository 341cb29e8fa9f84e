"""Stage one: project cells along three axes, run the 2D U-Net, and backproject a score for each cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from angiolift.chunks import allocate, in_chunks
from angiolift.networks.lift.planar import PlanarUNet
from angiolift.networks.lift.volumes import Volumes

SLAB = 8  # Cells along a ray.
_CONTRAST_GAIN = 4.0
_CHUNK_PIXELS, _CHUNK_CELLS = 1 << 17, 1 << 19
_AXES = (1, 2, 3)


@dataclass
class Rays:
    """What the projections say: `scores` for each cell, and for each axis `(B, slab, U, V, C)` features.

    Along U and V, `stride` rays share their features.
    """

    scores: Tensor
    features: list[Tensor]
    stride: int

    def through(self, cells: Tensor) -> list[Tensor]:
        """Backproject: the features of the three rays through each of `(N, 4)` cells."""
        found, shared = [], cells // self.stride
        for axis, features in zip(_AXES, self.features, strict=True):
            _, slabs, size_u, size_v, _ = features.shape
            u, v = (shared[:, other] for other in _AXES if other != axis)
            pixel = ((cells[:, 0] * slabs + cells[:, axis] // SLAB) * size_u + u) * size_v + v
            found.append(features.flatten(0, 3).index_select(0, pixel))
        return found


class RayStage(nn.Module):
    """Thin-slab MIPs with depth give detail, and coarse MIPs of the whole scan give context."""

    def __init__(
        self, features: Sequence[int], context_features: Sequence[int], stride: int, is_blind: bool
    ) -> None:
        super().__init__()
        self.stride, self.is_blind = stride, is_blind
        self.unet = PlanarUNet(4, features, stride)
        self.context_unet = PlanarUNet(6, context_features, stride)
        # From zero, so that weights trained without context ignore it, and can still learn it later.
        self.context_out = nn.Conv2d(context_features[0], features[1], 1, bias=False)
        nn.init.zeros_(self.context_out.weight)
        self.threshold = nn.Linear(features[0], 3)
        nn.init.zeros_(self.threshold.weight)
        self.threshold.bias.data = torch.tensor([-0.1, 0.2, 0.4])
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, volumes: Volumes, use_context: bool) -> Rays:
        cells = volumes.cell_maxima()
        peak, contrast, *images = _project(cells)
        features = [self._read(each, axis, use_context) for axis, each in zip(_AXES, images, strict=True)]
        scores = allocate(peak.shape, peak).zero_()
        for axis, image, feature in zip(_AXES, images, features, strict=True):
            # Each ray sets its own threshold, so that its score lands on the vessel and not along its length.
            bias, on_peak, on_contrast = self._thresholds(feature, axis)
            mip = image[..., 0].movedim(1, axis).unsqueeze(axis + 1)
            along = _slabs(scores, axis).add_(torch.addcmul(bias, on_peak, mip, value=-1))
            along.addcmul_(on_peak, _slabs(peak, axis)).addcmul_(on_contrast, _slabs(contrast, axis))
        _, size_x, size_y, size_z = cells.shape
        return Rays(scores[:, :size_x, :size_y, :size_z], features, self.stride)

    def _read(self, images: Tensor, axis: int, use_context: bool) -> Tensor:
        inputs = [images.flatten(0, 1)]
        if use_context:
            context = self._context(images, axis).permute(0, 2, 3, 1)
            inputs.append(context[:, None].expand(-1, images.shape[1], -1, -1, -1).flatten(0, 1))
        rows = (
            1
            if torch.compiler.is_exporting()
            else _CHUNK_PIXELS * self.stride // images[0, 0, ..., 0].numel()
        )
        (features,) = in_chunks(self._features, *inputs, rows=rows)
        return features.unflatten(0, images.shape[:2])

    def _features(self, *inputs: Tensor) -> tuple[Tensor]:
        features = self.unet(*(each.contiguous().permute(0, 3, 1, 2) for each in inputs)).permute(0, 2, 3, 1)
        return (torch.zeros_like(features) if self.is_blind else features,)

    def _context(self, images: Tensor, axis: int) -> Tensor:
        highest, mean = (
            functional.max_pool2d(each.permute(0, 3, 1, 2), 2) for each in (images.amax(1), images.mean(1))
        )
        views = torch.cat([highest[:, :2], mean[:, 3:]], 1)
        which = torch.eye(3, device=views.device)[axis - 1, :, None, None].expand_as(views)
        return self.context_out(self.context_unet(torch.cat([views, which], 1)))

    def _thresholds(self, features: Tensor, axis: int) -> Tensor:
        """Three numbers for each ray, placed to broadcast along it."""
        found = (4 * self.threshold(features).float()).movedim(1, axis).movedim(-1, 0).contiguous()
        for other in reversed(_AXES):
            if other != axis and self.stride > 1:
                found = torch.stack([found] * self.stride, other + 2).flatten(other + 1, other + 2)
        return found.unsqueeze(axis + 2)


@torch.no_grad()
def _project(cells: Tensor) -> list[Tensor]:
    """Cells and their contrast, padded to whole slabs, and each axis's `(B, slab, U, V, 4)` images."""
    count, slabs = cells.shape[0], _to_whole_slabs(cells.shape[1]) // SLAB
    rows = 1 if torch.compiler.is_exporting() else _CHUNK_CELLS // (SLAB * cells[0, 0].numel())
    numbers = torch.meshgrid(
        *(torch.arange(size, device=cells.device) for size in (count, slabs)), indexing="ij"
    )
    found = in_chunks(partial(_project_slabs, cells), *map(torch.flatten, numbers), rows=rows)
    peak, contrast, *images = (each.unflatten(0, (count, slabs)).flatten(1, 2) for each in found)
    return [peak, contrast, *(each.movedim(axis, 1) for axis, each in zip(_AXES, images, strict=True))]


def _project_slabs(cells: Tensor, samples: Tensor, slabs: Tensor) -> tuple[Tensor, ...]:
    """The same for some slabs along X, each as if it were a volume of a batch."""
    _, size_x, size_y, size_z = cells.shape
    planes = slabs[:, None] * SLAB + torch.arange(-1, SLAB + 1, device=cells.device)
    rows = samples[:, None] * size_x + planes.clamp(0, size_x - 1)
    wider = cells.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, planes.shape)
    peak, inside = wider[:, 1:-1], (planes[:, 1:-1, None, None] < size_x).float()
    margins = [0, _to_whole_slabs(size_z) - size_z, 0, _to_whole_slabs(size_y) - size_y]
    contrast = functional.pad(_box_mean(wider).sub_(peak).mul_(-_CONTRAST_GAIN * inside), margins)
    peak = functional.pad(torch.addcmul(inside - 1, peak, inside), margins, value=-1.0)
    weights = contrast.relu().square_()
    return peak, contrast, *(_views(peak, contrast, weights, axis) for axis in _AXES)


def _views(peak: Tensor, contrast: Tensor, weights: Tensor, axis: int) -> Tensor:
    """Each ray's brightest cell, its sharpest, the depth of what is sharp, and its mean."""
    (peak, contrast, weights), along = (_slabs(each, axis) for each in (peak, contrast, weights)), axis + 1
    # A weighted mean depth: unlike an argmax, it does not jump when two cells nearly tie.
    positions = torch.linspace(-1, 1, SLAB, device=peak.device).view(SLAB, *[1] * (3 - axis))
    depth = (weights * positions).sum(along).div_(weights.sum(along).add_(0.1))
    return torch.stack([peak.amax(along), contrast.amax(along), depth, peak.mean(along)], -1)


def _slabs(cells: Tensor, axis: int) -> Tensor:
    return cells.unflatten(axis, (-1, SLAB))


def _to_whole_slabs(size: int) -> int:
    return (size + SLAB - 1) // SLAB * SLAB


def _box_mean(wider: Tensor) -> Tensor:
    """Of cells that have one more plane at each end of X."""
    x = functional.pad((wider[:, :-2] + wider[:, 1:-1]).add_(wider[:, 2:]), (1,) * 4, mode="replicate")
    x = (x[:, :, :-2] + x[:, :, 1:-1]).add_(x[:, :, 2:])
    return (x[..., :-2] + x[..., 1:-1]).add_(x[..., 2:]).div_(27)
