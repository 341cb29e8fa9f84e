"""The three stages of `lift`, joined by two gates."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from angiolift.chunks import allocate, rows_on_device
from angiolift.networks.lift.heads import CellHead, CellRounds, VoxelHead
from angiolift.networks.lift.rays import CELL, Rays, RayStage

REJECTED = -16.0  # The logit of a voxel that a gate turned away.
_BLOCK_CELLS = 1 << 17


class Stages(NamedTuple):
    """What each stage made of one volume. Positions are indices into the flattened volume."""

    ray_scores: Tensor
    sifted_positions: Tensor
    sifted_scores: Tensor
    positions: Tensor
    logits: list[Tensor]


class LiftNet(nn.Module):
    """Projection, a 2D U-Net, a depth-aware backprojection, and a sparse head.

    Takes normalised RAS volumes `(B, 1, X, Y, Z)` of any size. In eval mode it returns logits of that
    shape; in training mode, the `Stages` of each volume, for `LiftLoss`. Both gates pass every score
    above zero, never a share, so vessels may fill any part of the volume.

    Args:
        features: Channels at each level of the U-Net on thin slabs.
        context_features: The same for the U-Net on whole-scan projections.
        cell_width: Hidden units for each cell that passes the first gate.
        voxel_width: Hidden units for each voxel that passes the second.
        message: Numbers that a voxel tells its neighbours in each round.
        rounds: Rounds of such messages.
        cell_rounds: Rounds of messages before those, among the cells that hold such voxels.
        blind_rays: Set the U-Nets' features to zero, to measure what they add.
        context_share: Share of training steps that see the whole-scan projections. At 0, nothing does.
        training_limit: Most cells, and most voxels, that one training step follows past each gate.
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
        cell_rounds: int = 0,
        blind_rays: bool = False,
    ) -> None:
        super().__init__()
        self.rays = RayStage(features, context_features, blind_rays)
        self.cells = CellHead(features[0], cell_width)
        self.cell_rounds = CellRounds(cell_width, message, cell_rounds)
        self.voxels = VoxelHead(cell_width, voxel_width, message, rounds)
        self.context_share = context_share
        self.training_limit = training_limit

    def forward(self, volumes: Tensor) -> Tensor | list[Stages]:
        if self.training:
            return [self.stages(volume) for volume in volumes[:, 0]]
        each = [volumes.squeeze((0, 1))] if len(volumes) == 1 else volumes[:, 0]  # In ONNX, indexing copies.
        found = [list(self._decide(volume.contiguous())) for volume in each]
        size = math.prod(volumes.shape[1:])
        logits = allocate((len(found) * size,), volumes).fill_(REJECTED)
        for number, blocks in enumerate(found):
            for positions, values in blocks:
                logits.scatter_(0, positions + number * size, values.to(logits.dtype))
        return logits.view(volumes.shape)

    def passed(self, volume: Tensor) -> tuple[Tensor, Tensor]:
        """In eval mode: the flat indices and the logits of what passes the gates in an `(X, Y, Z)` volume."""
        positions, logits = zip(*self._decide(volume.contiguous()), strict=True)
        return torch.cat(positions), torch.cat(logits)

    def stages(self, volume: Tensor) -> Stages:
        """Run one `(X, Y, Z)` volume through the stages, all at once."""
        volume = volume.contiguous()
        rays = self._project(volume)
        return self._follow(volume, rays, self._gate(rays.scores))

    def _decide(self, volume: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Positions and their logits, in blocks along X, so that many vessels need no more memory."""
        if torch.compiler.is_exporting():
            stages = self.stages(volume)
            yield stages.positions, stages.logits[-1]
            return
        rays = self._project(volume)
        cells = self._gate(rays.scores)
        planes = cells[:, 0].contiguous()
        block = rows_on_device(max(_BLOCK_CELLS, volume.numel() // 1024), volume)
        # A margin as wide as messages travel makes the result that of one block.
        margin = math.ceil(len(self.voxels.rounds) / CELL) + len(self.cell_rounds)
        for first, last in pairwise([0, *planes[block::block].unique().tolist(), len(rays.scores)]):
            start, stop = torch.searchsorted(planes, planes.new_tensor([first - margin, last + margin]))
            stages = self._follow(volume, rays, cells[start:stop])
            plane = stages.positions // (CELL * volume[0].numel())
            own = (plane >= first) & (plane < last)
            yield stages.positions[own], stages.logits[-1][own]

    def _project(self, volume: Tensor) -> Rays:
        if self.training:
            return self.rays(volume, bool(torch.rand(()) < self.context_share))
        return self.rays(volume, self.context_share > 0)

    def _follow(self, volume: Tensor, rays: Rays, cells: Tensor) -> Stages:
        scores, cell_features = self.cells(volume, rays, cells)
        owners, corners = self._gate(scores).unbind(1)
        voxels = _voxels(cells.index_select(0, owners), corners)
        inside = ((voxels[:, 0] < volume.shape[0]) & (voxels[:, 1] < volume.shape[1])) & (
            voxels[:, 2] < volume.shape[2]
        )
        voxels, owners = voxels[inside], owners[inside]
        if self.cell_rounds:
            is_held = (scores > 0).any(1)
            held = is_held.nonzero()[:, 0]
            cell_features = self.cell_rounds(cell_features[held], cells[held], rays.scores.shape)
            owners = (is_held.cumsum(0) - 1)[owners]
        logits = self.voxels(volume, voxels, cell_features, owners)
        sifted = cells[:0, 0]
        if self.training:
            sifted = _positions(_voxels(cells[:, None], torch.arange(8, device=cells.device)), volume)
        return Stages(rays.scores, sifted, scores, _positions(voxels, volume), logits)

    def _gate(self, scores: Tensor) -> Tensor:
        passed = (scores > 0).nonzero()
        if self.training and len(passed) > self.training_limit:
            # A run of the sorted list is a slab of the volume, so voxels keep their neighbours.
            return passed.roll(int(torch.randint(len(passed), ())), 0)[: self.training_limit]
        return passed


def _voxels(cells: Tensor, corners: Tensor) -> Tensor:
    return cells * CELL + torch.stack([corners // 4, corners // 2 % 2, corners % 2], -1)


def _positions(voxels: Tensor, volume: Tensor) -> Tensor:
    x, y, z = (voxels[..., axis].clamp(max=volume.shape[axis] - 1) for axis in range(3))
    return (x * volume.shape[1] + y) * volume.shape[2] + z
