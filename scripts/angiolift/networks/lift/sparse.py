"""Reading the surroundings of a list of voxels, with no dense 3D feature map."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

NEIGHBOURS = 27
_PAGE = 8


def windows(volume: Tensor, origins: Tensor, offsets: range) -> Tensor:
    """The cube of values at `offsets` from each of `(N, 3)` origins, as `(N, K**3)`. Edges repeat."""
    steps = torch.arange(offsets.start, offsets.stop, offsets.step, device=volume.device)[:, None]
    x, y, z = ((origins[:, axis] + steps).clamp(0, volume.shape[axis] - 1) for axis in range(3))
    # The long axis goes last, where it vectorises.
    rows = (x[:, None] * volume.shape[1] + y) * volume.shape[2]
    index = (rows[:, :, None] + z).flatten(0, 2)
    if torch.compiler.is_exporting():  # ONNX would copy the volume for each row.
        return volume.flatten().gather(0, index.flatten()).view_as(index).T
    return volume.reshape(1, -1).expand(index.shape[0], -1).gather(1, index).T


class Neighbourhood:
    """Finds, for voxels of a list, the rows of their 27 neighbours. Rows count from 1, and 0 is absent.

    The table has two levels, like a page table, to cost half a byte for each voxel of the volume.
    """

    def __init__(self, voxels: Tensor, shape: Sequence[int]) -> None:
        size_x, size_y, size_z = (size + 2 for size in shape)  # A margin keeps rows from wrapping round.
        self.places = ((voxels[:, 0] + 1) * size_y + voxels[:, 1] + 1) * size_z + voxels[:, 2] + 1
        step = torch.arange(-1, 2, device=voxels.device)
        self._offsets = ((step[:, None, None] * size_y + step[:, None]) * size_z + step).flatten()
        rows = torch.arange(1, voxels.shape[0] + 1, dtype=torch.int32, device=voxels.device)
        # Any one voxel of a page lends the page its row.
        pages = rows.new_zeros(size_x * size_y * size_z // _PAGE + 1)
        self._pages = pages.scatter_(0, self.places // _PAGE, rows)
        entries = rows.new_zeros((voxels.shape[0] + 1) * _PAGE)
        self._entries = entries.scatter_(0, self._entry(self.places), rows)

    def _entry(self, places: Tensor) -> Tensor:
        return self._pages.gather(0, places >> 3).long() * _PAGE + (places & (_PAGE - 1))

    def rows_around(self, places: Tensor) -> tuple[Tensor]:
        around = (places[:, None] + self._offsets).flatten()
        return (self._entries.gather(0, self._entry(around)).view(-1, NEIGHBOURS),)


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
