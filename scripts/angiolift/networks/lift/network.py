"""The three stages of `lift`, joined by two gates."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from angiolift.chunks import allocate, rows_on_device
from angiolift.networks.lift.heads import CellHead, CornerHead, VoxelHead
from angiolift.networks.lift.rays import Rays, RayStage
from angiolift.networks.lift.volumes import CELL, Volumes

REJECTED = -16.0  # The logit of a voxel that a gate turned away.
_BLOCK_CELLS = 1 << 17


class Stages(NamedTuple):
    """What each stage made of a batch. Positions are indices into the flattened batch."""

    ray_scores: Tensor
    sifted_positions: Tensor
    sifted_scores: Tensor
    positions: Tensor
    logits: list[Tensor]


class LiftNet(nn.Module):
    """Projection, a 2D U-Net, a depth-aware backprojection, and a sparse head.

    Takes normalised RAS volumes `(B, 1, X, Y, Z)` of any size. In eval mode it returns logits of that
    shape; in training mode, their `Stages`, for `LiftLoss`. Both gates pass every score
    above zero, never a share, so vessels may fill any part of the volume.

    Args:
        features: Channels at each level of the U-Net on thin slabs.
        context_features: The same for the U-Net on whole-scan projections.
        cell_width: Hidden units for each cell that passes the first gate.
        voxel_width: Hidden units for each voxel that passes the second.
        message: Numbers that a voxel tells its neighbours in each round.
        rounds: Rounds of such messages.
        reaches: If given, the last head works on whole cells, with a round for each of these in place of
            `rounds`. In each, a cell hears the neighbours that lie so many cells away.
        ray_stride: The U-Nets' first step. At 2 they take a quarter of the time, and see twice as far.
        blind_rays: Set the U-Nets' features to zero, to measure what they add.
        context_share: Share of training steps that see the whole-scan projections. At 0, nothing does.
        training_limit: Most cells, and most voxels, that training follows past each gate, for each volume.
    """

    def __init__(
        self,
        features: Sequence[int] = (8, 16, 32),
        context_features: Sequence[int] = (16, 24, 32, 48),
        cell_width: int = 32,
        voxel_width: int = 48,
        message: int = 8,
        rounds: int = 3,
        context_share: float = 0.9,
        training_limit: int = 6000,
        blind_rays: bool = False,
        reaches: Sequence[int] = (),
        ray_stride: int = 1,
    ) -> None:
        super().__init__()
        self.rays = RayStage(features, context_features, ray_stride, blind_rays)
        self.cells = CellHead(features[0], cell_width)
        self.voxels: CornerHead | VoxelHead = (
            CornerHead(cell_width, voxel_width, message, reaches)
            if reaches
            else VoxelHead(cell_width, voxel_width, message, rounds)
        )
        self.context_share = context_share
        self.training_limit = training_limit

    def forward(self, volumes: Tensor) -> Tensor | Stages:
        if self.training:
            return self.stages(Volumes(volumes[:, 0]))
        each = [volumes.squeeze(0)] if len(volumes) == 1 else volumes  # In ONNX, indexing copies.
        found = [list(self._decide(Volumes(volume.contiguous()))) for volume in each]
        size = math.prod(volumes.shape[1:])
        logits = allocate((len(found) * size,), volumes).fill_(REJECTED)
        for number, blocks in enumerate(found):
            for positions, values in blocks:
                logits.scatter_(0, positions + number * size, values.to(logits.dtype))
        return logits.view(volumes.shape)

    def passed(self, volume: Volumes) -> tuple[Tensor, Tensor]:
        """In eval mode: the flat indices and the logits of what passes the gates in one volume."""
        positions, logits = zip(*self._decide(volume), strict=True)
        return torch.cat(positions), torch.cat(logits)

    def stages(self, volumes: Volumes) -> Stages:
        """Run a batch through the stages, all at once."""
        rays = self._project(volumes)
        return self._follow(volumes, rays, self._gate(rays.scores, volumes).nonzero())

    def _decide(self, volume: Volumes) -> Iterator[tuple[Tensor, Tensor]]:
        """Positions and their logits, in blocks along X, so that many vessels need no more memory."""
        if torch.compiler.is_exporting():
            stages = self.stages(volume)
            yield stages.positions, stages.logits[-1]
            return
        rays = self._project(volume)
        cells = (rays.scores > 0).nonzero()
        planes = cells[:, 1].contiguous()
        block = rows_on_device(max(_BLOCK_CELLS, volume.shape.numel() // 1024), cells)
        # A margin as wide as messages travel makes the result that of one block.
        margin, size = self.voxels.reach, CELL * volume.shape[2:].numel()
        for first, last in pairwise([0, *planes[block::block].unique().tolist(), rays.scores.shape[1]]):
            start, stop = torch.searchsorted(planes, planes.new_tensor([first - margin, last + margin]))
            stages = self._follow(volume, rays, volume.in_memory_order(cells[start:stop]))
            own = ((stages.positions >= first * size) & (stages.positions < last * size)).nonzero()[:, 0]
            yield stages.positions.gather(0, own), stages.logits[-1].gather(0, own)

    def _project(self, volumes: Volumes) -> Rays:
        if self.training:
            return self.rays(volumes, bool(torch.rand(()) < self.context_share))
        return self.rays(volumes, self.context_share > 0)

    def _follow(self, volumes: Volumes, rays: Rays, cells: Tensor) -> Stages:
        scores, features = self.cells(volumes, rays, cells)
        positions, logits = self.voxels(volumes, cells, features, self._gate(scores, volumes))
        if not self.training:
            return Stages(rays.scores, positions[:0], scores[:0], positions, logits)
        sifted, is_inside = volumes.corners(cells)
        return Stages(rays.scores, sifted[is_inside], scores[is_inside], positions, logits)

    def _gate(self, scores: Tensor, volumes: Volumes) -> Tensor:
        passes = scores > 0
        limit = self.training_limit * volumes.shape[0]
        if self.training and (count := int(passes.count_nonzero())) > limit:
            # A run of those that pass is a slab of the volume, so voxels keep their neighbours.
            rank = (passes.flatten().cumsum(0) + int(torch.randint(count, ()))) % count
            return passes & (rank < limit).view(passes.shape)
        return passes
