"""Reading the neighbours of a list of voxels or cells, with no dense 3D feature map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from angiolift.chunks import allocate, in_chunks

NEIGHBOURS = 27
CHUNK_ROWS = 4096
_PAGE = 8
_ALL = slice(None)


class Neighbourhood:
    """Finds, for `(N, 4)` places of a batch, the rows of their 27 neighbours. Rows count from 1; 0 is absent.

    The table has two levels, like a page table, to cost half a byte for each place of the batch.
    """

    def __init__(self, places: Tensor, shape: Sequence[int], farthest: int = 1) -> None:
        # A margin keeps rows from wrapping round.
        size_x, self._size_y, self._size_z = (size + 2 * farthest for size in shape[1:])
        x, y, z = (places[:, 1:] + farthest).unbind(1)
        self._places = ((places[:, 0] * size_x + x) * self._size_y + y) * self._size_z + z
        rows = torch.arange(1, places.shape[0] + 1, dtype=torch.int32, device=places.device)
        # Any one place of a page lends the page its row.
        pages = allocate((shape[0] * size_x * self._size_y * self._size_z // _PAGE + 1,), rows).zero_()
        self._pages = pages.scatter_(0, self._places // _PAGE, rows)
        entries = rows.new_zeros((places.shape[0] + 1) * _PAGE)
        self._entries = entries.scatter_(0, self._entry(self._places), rows)

    def rows(self, reach: int = 1, of: slice = _ALL) -> Tensor:
        """`(N, 27)`, of the neighbours that lie `reach` away: for all places, or a slice `of` them."""
        step = reach * torch.arange(-1, 2, device=self._places.device)
        offsets = ((step[:, None, None] * self._size_y + step[:, None]) * self._size_z + step).flatten()

        def around(places: Tensor) -> tuple[Tensor]:
            entries = self._entry((places[:, None] + offsets).flatten())
            return (self._entries.gather(0, entries).view(-1, NEIGHBOURS),)

        return in_chunks(around, self._places[of], rows=CHUNK_ROWS)[0]

    def _entry(self, places: Tensor) -> Tensor:
        return self._pages.gather(0, places >> 3).long() * _PAGE + (places & (_PAGE - 1))


def in_batch(voxels: Sequence[np.ndarray]) -> Tensor:
    """`(N, 4)` places in a batch of one, from their x, y and z."""
    return torch.from_numpy(np.stack([np.zeros_like(voxels[0]), *voxels])).T


def gather_neighbours(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]` as `(N, 27 * C)`. For a gradient, `rows` must cover the whole list of voxels."""
    if torch.is_grad_enabled() and not torch.compiler.is_exporting():
        return _GatherNeighbours.apply(table, rows)
    return _gather(table, rows)


def _gather(table: Tensor, rows: Tensor) -> Tensor:
    return table.index_select(0, rows.flatten()).view(-1, NEIGHBOURS * table.shape[1])


class _GatherNeighbours(torch.autograd.Function):
    """Neighbourhood is symmetric, so the gradient is a gather too: far faster than a scatter."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: Tensor) -> Tensor:
        context.save_for_backward(rows)
        return _gather(table, rows)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (rows,) = context.saved_tensors
        opposite = torch.arange(NEIGHBOURS - 1, -1, -1, dtype=rows.dtype, device=rows.device)
        sources = ((rows - 1) * NEIGHBOURS + opposite).clamp(min=0)
        parts = gradient.reshape(-1, gradient.shape[1] // NEIGHBOURS)
        summed = functional.embedding_bag(
            sources, parts, mode="sum", per_sample_weights=(rows > 0).to(parts.dtype)
        )
        return functional.pad(summed, (0, 0, 1, 0)), None
