"""The two ways in which `lift` reads its input. Neither needs every voxel normalised, or in RAS order."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from angiolift.chunks import allocate, in_chunks

CELL = 2  # Voxels along a cell's edge.
_CHUNK_VOXELS = 1 << 20
_SKEW = 8
_LOWEST = torch.finfo(torch.float32).min


@dataclass(frozen=True)
class Volumes:
    """A batch of volumes, of which only what is read gets normalised.

    Args:
        stored: `(B, X, Y, Z)`, of any type, and lying in memory in any order.
        flipped: Which of the three axes are yet to be reversed: torch has no reversed views.
        normalise: From stored values to float32. It never falls, and is lowest for what is not finite.
    """

    stored: Tensor
    flipped: Sequence[int] = ()
    normalise: Callable[[Tensor], Tensor] | None = None

    @property
    def shape(self) -> torch.Size:
        return self.stored.shape

    def cell_maxima(self) -> Tensor:
        """The brightest voxel of each cell."""
        if torch.compiler.is_exporting():
            return _gathered_maxima(self.stored)
        if len(self.stored) > 1 or not self.stored.is_cpu:
            whole = self._comparable(self.stored).flip([axis + 1 for axis in self.flipped])
            return self._normalised(functional.max_pool3d(whole.contiguous(), CELL, ceil_mode=True))
        # One axis at a time, in the order of memory, is ten times faster on a CPU.
        order = sorted(range(3), key=lambda axis: -self.stored.stride(axis + 1))
        volume = self.stored[0].permute(order)
        backwards = [axis for axis in range(3) if order[axis] in self.flipped]

        def pool(starts: Tensor) -> tuple[Tensor]:
            part = self._comparable(volume[max(int(starts.min()), 0) : int(starts.max()) + CELL])
            for axis in range(3):
                part = _pair_up(part, axis, axis in backwards)
            # Strides that are powers of two would make transposing three times as slow.
            return (functional.pad(self._normalised(part.flip(backwards)), (0, _SKEW, 0, 1)),)

        starts = torch.arange(0, len(volume), CELL)
        starts = len(volume) - CELL - starts if 0 in backwards else starts
        (skewed,) = in_chunks(pool, starts, rows=_CHUNK_VOXELS // volume[0].numel())
        cells = skewed[:, :-1, :-_SKEW].movedim([0, 1, 2], order)
        return allocate(cells.shape, cells).copy_(cells)[None]

    def positions(self, voxels: Tensor) -> Tensor:
        """Indices into the flattened batch, of `(..., 4)` places: sample, x, y and z."""
        sample, x, y, z = voxels.unbind(-1)
        return ((sample * self.shape[1] + x) * self.shape[2] + y) * self.shape[3] + z

    def corners(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The positions of the `(N, 8)` voxels of cells, and whether each is inside, at an odd side."""
        origins, steps = first_voxels(cells), corner_steps(torch.arange(CELL**3, device=cells.device))
        x, y, z = (origins[:, axis, None] < self.shape[axis] - steps[:, axis] for axis in (1, 2, 3))
        return self.positions(origins)[:, None] + self.positions(steps), x & y & z

    def in_memory_order(self, cells: Tensor) -> Tensor:
        """RAS-ordered `(N, 4)` cells, in the order in which their windows are quickest to read."""
        if self.stored.is_contiguous() or not cells.is_cpu:
            return cells
        return torch.from_numpy(cells.numpy()[(cells.numpy() @ self.stored.stride()).argsort()])

    def windows(self, origins: Tensor, offsets: range) -> Tensor:
        """The cube of values at `offsets` from each of `(N, 4)` origins, as `(N, K**3)`. Edges repeat."""
        stored, is_exporting = self.stored, torch.compiler.is_exporting()
        strides = (
            [math.prod(self.shape[axis + 1 :]) for axis in range(4)] if is_exporting else stored.stride()
        )
        steps = torch.arange(offsets.start, offsets.stop, device=stored.device)[:, None]

        def along(axis: int) -> Tensor:
            last = self.shape[axis + 1] - 1
            places = (origins[:, axis + 1] + steps).clamp(0, last)
            return (last - places if axis in self.flipped else places) * strides[axis + 1]

        # The long axis goes last, where it vectorises.
        rows = (origins[:, 0] * strides[0] + along(0))[:, None] + along(1)
        index = (rows[:, :, None] + along(2)).flatten(0, 2)
        if is_exporting:  # ONNX would copy the volume for each row.
            return stored.flatten().gather(0, index.flatten()).view_as(index).T
        span = 1 + sum((size - 1) * stride for size, stride in zip(self.shape, strides, strict=True))
        # Torch gathers no wide unsigned type.
        signed = getattr(torch, str(stored.dtype).removeprefix("torch.").removeprefix("u"))
        found = stored.view(signed).as_strided((len(index), span), (0, 1)).gather(1, index)
        return self._normalised(found.view(stored.dtype)).T

    def _normalised(self, values: Tensor) -> Tensor:
        return self.normalise(values) if self.normalise else values

    def _comparable(self, values: Tensor) -> Tensor:
        is_finite = self.normalise is None or not values.is_floating_point()
        return values.float() if is_finite else values.float().nan_to_num(_LOWEST, _LOWEST, _LOWEST)


def first_voxels(cells: Tensor) -> Tensor:
    return torch.cat([cells[:, :1], cells[:, 1:] * CELL], 1)


def corner_steps(corners: Tensor) -> Tensor:
    """From a cell's first voxel to those numbered 0 to 7."""
    return torch.stack([corners * 0, corners // 4, corners // 2 % 2, corners % 2], -1)


def _pair_up(volume: Tensor, axis: int, backwards: bool) -> Tensor:
    """The larger of each two planes. Where they are counted from the far end, a lone one is the first."""
    if volume.shape[axis] % CELL:
        parts = [volume.narrow(axis, 0, 1), volume] if backwards else [volume, volume.narrow(axis, -1, 1)]
        volume = torch.cat(parts, axis)
    if axis == 2:
        return functional.max_pool1d(volume, CELL)
    planes = volume.movedim(axis, 0)
    return torch.maximum(planes[::CELL], planes[1::CELL]).movedim(0, axis)


def _gathered_maxima(volumes: Tensor) -> Tensor:
    """Pooling and slicing would fix the size of an exported network's input."""
    for axis in (1, 2, 3):
        first = torch.arange(0, volumes.shape[axis], CELL, device=volumes.device)
        second = (first + 1).clamp(max=volumes.shape[axis] - 1)
        volumes = torch.maximum(volumes.index_select(axis, first), volumes.index_select(axis, second))
    return volumes
