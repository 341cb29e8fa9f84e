"""Stages two and three: small perceptrons on the cells, and then the voxels, that are left."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from angiolift.chunks import in_chunks
from angiolift.networks.lift.rays import Rays
from angiolift.networks.lift.sparse import CHUNK_ROWS, NEIGHBOURS, Neighbourhood, gather_neighbours
from angiolift.networks.lift.volumes import CELL, Volumes, corner_steps, first_voxels

_GAIN = 4.0  # Faint vessels differ from their surroundings by a few tenths.

# The positions of voxels, and their logits: the last alone, or in training earlier guesses too.
Decided = tuple[Tensor, list[Tensor]]


class CellHead(nn.Module):
    """Scores the eight voxels of each cell, from its three rays and the 4×4×4 voxels around it."""

    def __init__(self, ray_features: int, width: int) -> None:
        super().__init__()
        self.window = nn.Linear(4**3, width)
        self.rays = nn.Linear(3 * ray_features + 1, width)
        self.scores = nn.Linear(width, CELL**3)
        self.direct = nn.Linear(4**3, CELL**3)
        # Start as a test of contrast, so that the next stage has something to learn from at once.
        inner = torch.arange(4**3).view(4, 4, 4)[1:3, 1:3, 1:3].flatten()
        self.direct.weight.data = 2 * torch.eye(4**3)[inner]
        nn.init.constant_(self.direct.bias, -1.5)

    def forward(self, volumes: Volumes, rays: Rays, cells: Tensor) -> tuple[Tensor, ...]:
        """`(N, 8)` scores and `(N, width)` features."""
        return in_chunks(partial(self._score, volumes, rays), cells, rows=CHUNK_ROWS)

    def _score(self, volumes: Volumes, rays: Rays, cells: Tensor) -> tuple[Tensor, Tensor]:
        window, mean = _window_and_mean(volumes, first_voxels(cells), range(-1, 3), rays.features[0])
        known = torch.cat([*rays.through(cells), mean], 1)
        seen, direct = _of_contrast(window, self.window, self.direct)
        features = self.rays(known).add_(seen).relu_()
        return self.scores(features) + direct, features


class _Round(nn.Module):
    """Each voxel, or cell, hears a short message from each of its neighbours."""

    def __init__(self, width: int, message: int) -> None:
        super().__init__()
        self.speak = nn.Linear(width, message)
        self.hear = nn.Linear(NEIGHBOURS * message, width)
        self.update = nn.Linear(width, width)

    def forward(self, state: Tensor, rows: Tensor) -> Tensor:
        messages = functional.pad(self.speak(state), (0, 0, 1, 0))
        return in_chunks(partial(self._step, messages), state, rows, rows=CHUNK_ROWS)[0]

    def _step(self, messages: Tensor, state: Tensor, rows: Tensor) -> tuple[Tensor]:
        heard = self.hear(gather_neighbours(messages, rows)).add_(state).relu_()
        return (self.update(heard).add_(state),)


class VoxelHead(nn.Module):
    """Decides each voxel, from its cell's features, the 5×5×5 voxels around it, and its neighbours."""

    def __init__(self, cell_features: int, width: int, message: int, rounds: int) -> None:
        super().__init__()
        self.window = nn.Linear(5**3, width)
        self.cell = nn.Linear(cell_features + 1, width)
        self.mix = nn.Linear(width, width)
        self.rounds = nn.ModuleList(_Round(width, message) for _ in range(rounds))
        self.logit = nn.Linear(width, 1)
        self.reach = math.ceil(rounds / CELL)  # How many cells its messages cross.

    def forward(self, volumes: Volumes, cells: Tensor, features: Tensor, passes: Tensor) -> Decided:
        """For those voxels of each cell that `passes`, `(N, 8)`, picks."""
        owners, corners = (passes & volumes.corners(cells)[1]).nonzero().unbind(1)
        voxels = first_voxels(cells).index_select(0, owners) + corner_steps(corners)
        rows = Neighbourhood(voxels, volumes.shape).rows()
        (state,) = in_chunks(partial(self._embed, volumes, features), voxels, owners, rows=CHUNK_ROWS)
        logits = []
        for step in self.rounds:
            if self.training:
                logits.append(self.logit(state)[:, 0])
            state = step(state, rows)
        return volumes.positions(voxels), [*logits, self.logit(state)[:, 0]]

    def _embed(self, volumes: Volumes, features: Tensor, voxels: Tensor, owners: Tensor) -> tuple[Tensor]:
        window, mean = _window_and_mean(volumes, voxels, range(-2, 3), features)
        known = torch.cat([features.index_select(0, owners), mean], 1)
        return (self.mix(self.cell(known).add_(*_of_contrast(window, self.window)).relu_()),)


class CornerHead(nn.Module):
    """Decides a cell's eight voxels at once, from its features, the 6×6×6 voxels around, and its neighbours.

    That takes a fifth of the rows that `VoxelHead` does, and messages travel twice as far.
    """

    def __init__(self, cell_features: int, width: int, message: int, reaches: Sequence[int]) -> None:
        super().__init__()
        self.window = nn.Linear(6**3, width)
        self.cell = nn.Linear(cell_features + 1, width)
        self.mix = nn.Linear(width, width)
        self.rounds = nn.ModuleList(_Round(width, message) for _ in reaches)
        self.detail = nn.Linear(6**3, width)
        self.settle = nn.Linear(width, width)
        self.logits = nn.Linear(width, CELL**3)
        self.early = nn.Linear(width, CELL**3)
        self.reaches, self.reach = reaches, sum(reaches)

    def forward(self, volumes: Volumes, cells: Tensor, features: Tensor, passes: Tensor) -> Decided:
        """For all voxels of the cells in which `passes`, `(N, 8)`, picks any."""
        held = passes.any(1).nonzero()[:, 0]
        cells, features = cells.index_select(0, held), features.index_select(0, held)
        shape = [volumes.shape[0], *((size + 1) // CELL for size in volumes.shape[1:])]
        around = Neighbourhood(cells, shape, max(self.reaches))
        rows = {reach: around.rows(reach) for reach in set(self.reaches)}
        state, detail = in_chunks(partial(self._embed, volumes), cells, features, rows=CHUNK_ROWS)
        logits = [self.early(state)] if self.training else []
        for step, reach in zip(self.rounds, self.reaches, strict=True):
            state = step(state, rows[reach])
        logits += in_chunks(self._decide, state, detail, rows=CHUNK_ROWS)
        positions, is_inside = volumes.corners(cells)
        inside = is_inside.flatten().nonzero()[:, 0]
        positions, *logits = (each.flatten().gather(0, inside) for each in (positions, *logits))
        return positions, logits

    def _decide(self, state: Tensor, detail: Tensor) -> tuple[Tensor]:
        return (self.early(state) + self.logits(self.settle(state).add_(detail).relu_()),)

    def _embed(self, volumes: Volumes, cells: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        window, mean = _window_and_mean(volumes, first_voxels(cells), range(-2, 4), features)
        known = torch.cat([features, mean], 1)
        seen, detail = _of_contrast(window, self.window, self.detail)
        return self.mix(self.cell(known).add_(seen).relu_()), detail


def _window_and_mean(
    volumes: Volumes, origins: Tensor, offsets: range, like: Tensor
) -> tuple[Tensor, Tensor]:
    """In the precision of `like`, so that no layer need cast them."""
    window = volumes.windows(origins, offsets)
    return window.to(like.dtype), window.mean(1, keepdim=True).to(like.dtype)


def _of_contrast(window: Tensor, *layers: nn.Linear) -> tuple[Tensor, ...]:
    """Each layer of each row's contrast with its mean. Centring and joining the weights spare passes."""
    weight, bias = (torch.cat([getattr(layer, part) for layer in layers]) for part in ("weight", "bias"))
    found = functional.linear(window, (weight - weight.mean(1, keepdim=True)) * _GAIN, bias)
    return found.split([layer.out_features for layer in layers], 1)
