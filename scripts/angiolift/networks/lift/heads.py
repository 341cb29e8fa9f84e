"""Stages two and three: small perceptrons on the cells, and then the voxels, that are left."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from angiolift.chunks import in_chunks
from angiolift.networks.lift.rays import CELL, Rays
from angiolift.networks.lift.sparse import NEIGHBOURS, Neighbourhood, gather_neighbours, windows

_GAIN = 4.0  # Faint vessels differ from their surroundings by a few tenths.
_CHUNK_ROWS = 4096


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

    def forward(self, volume: Tensor, rays: Rays, cells: Tensor) -> tuple[Tensor, ...]:
        """`(N, 8)` scores and `(N, width)` features."""
        return in_chunks(partial(self._score, volume, rays), cells, rows=_CHUNK_ROWS)

    def _score(self, volume: Tensor, rays: Rays, cells: Tensor) -> tuple[Tensor, Tensor]:
        window = windows(volume, cells * CELL, range(-1, 3))
        known = torch.cat([*rays.through(cells), window.mean(1, keepdim=True)], 1)
        features = self.rays(known).add_(_of_contrast(self.window, window)).relu_()
        return self.scores(features) + _of_contrast(self.direct, window), features


class _Round(nn.Module):
    """Each voxel, or cell, hears a short message from each of its neighbours."""

    def __init__(self, width: int, message: int) -> None:
        super().__init__()
        self.speak = nn.Linear(width, message)
        self.hear = nn.Linear(NEIGHBOURS * message, width)
        self.update = nn.Linear(width, width)

    def forward(self, state: Tensor, rows: Tensor) -> Tensor:
        messages = functional.pad(self.speak(state), (0, 0, 1, 0))
        return in_chunks(partial(self._step, messages), state, rows, rows=_CHUNK_ROWS)[0]

    def _step(self, messages: Tensor, state: Tensor, rows: Tensor) -> tuple[Tensor]:
        heard = self.hear(gather_neighbours(messages, rows)).add_(state).relu_()
        return (self.update(heard).add_(state),)


class CellRounds(nn.ModuleList):
    """Messages among cells travel twice as far as among voxels, and tell a speck from a vessel."""

    def __init__(self, width: int, message: int, rounds: int) -> None:
        super().__init__(_Round(width, message) for _ in range(rounds))

    def forward(self, state: Tensor, cells: Tensor, shape: Sequence[int]) -> Tensor:
        rows = _neighbour_rows(cells, shape)
        for step in self:
            state = step(state, rows)
        return state


class VoxelHead(nn.Module):
    """Decides each voxel, from its cell's features, the 5×5×5 voxels around it, and its neighbours."""

    def __init__(self, cell_features: int, width: int, message: int, rounds: int) -> None:
        super().__init__()
        self.window = nn.Linear(5**3, width)
        self.cell = nn.Linear(cell_features + 1, width)
        self.mix = nn.Linear(width, width)
        self.rounds = nn.ModuleList(_Round(width, message) for _ in range(rounds))
        self.logit = nn.Linear(width, 1)

    def forward(self, volume: Tensor, voxels: Tensor, cell_features: Tensor, owners: Tensor) -> list[Tensor]:
        """Logits for `(N, 3)` voxels: the last alone, or in training those before each round too."""
        rows = _neighbour_rows(voxels, volume.shape)
        (state,) = in_chunks(partial(self._embed, volume, cell_features), voxels, owners, rows=_CHUNK_ROWS)
        logits = []
        for step in self.rounds:
            if self.training:
                logits.append(self.logit(state)[:, 0])
            state = step(state, rows)
        return [*logits, self.logit(state)[:, 0]]

    def _embed(self, volume: Tensor, cell_features: Tensor, voxels: Tensor, owners: Tensor) -> tuple[Tensor]:
        window = windows(volume, voxels, range(-2, 3))
        known = torch.cat([cell_features.index_select(0, owners), window.mean(1, keepdim=True)], 1)
        return (self.mix(self.cell(known).add_(_of_contrast(self.window, window)).relu_()),)


def _neighbour_rows(places: Tensor, shape: Sequence[int]) -> Tensor:
    around = Neighbourhood(places, shape)
    return in_chunks(around.rows_around, around.places, rows=_CHUNK_ROWS)[0]


def _of_contrast(layer: nn.Linear, window: Tensor) -> Tensor:
    """`layer` of each row's contrast with its mean. Centring the weights spares a pass over the data."""
    weight = (layer.weight - layer.weight.mean(1, keepdim=True)) * _GAIN
    return functional.linear(window, weight, layer.bias)
