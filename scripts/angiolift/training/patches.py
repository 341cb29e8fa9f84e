"""The data sets that the engines iterate over."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from monai.transforms import Compose
from torch import Tensor
from torch.nn import functional
from torch.utils.data import Dataset, IterableDataset

from angiolift.pipeline.intensity import AIR
from angiolift.ranks import own_share, rank
from angiolift.threads import THREADS, map_ahead
from angiolift.training.plan import Settings
from angiolift.training.sources import Example, Source

_ON_VESSEL = 2 / 3
_PHANTOMS_AHEAD = 64  # Sixteen slow ones in a row draw the next scenes.


class Patches(IterableDataset):
    """Endless random patches. Each is a function of the seed, the rank and its number, so runs repeat.

    `data` is where MONAI Label puts its list of scans; the config hands it on to `source`.
    """

    def __init__(
        self, source: Source, settings: Settings, transform: Compose, device: torch.device, data: Any = None
    ) -> None:
        self.source, self.settings, self.transform = source, settings, transform
        self.first_index = 0
        # On a CPU a thread takes its time from the network, which pays only if it has phantoms to draw.
        self.threads = int(source.is_drawn) if device.type == "cpu" else THREADS
        self._transforming = threading.Lock()

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        indices = itertools.count(self.first_index)
        if not self.threads:
            return map(self.__getitem__, indices)
        ahead = _PHANTOMS_AHEAD if self.source.is_drawn else 2 * self.settings.batch_size
        return map_ahead(self.__getitem__, indices, threads=self.threads, ahead=ahead)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        rng = np.random.default_rng([self.settings.seed, rank(), index])
        example = self.source.draw(index, rng)
        size = self.settings.patch_size
        if size is not None:
            example = _crop(example, size, rng)
        item = _item(example)
        if size is not None and self.settings.batch_size > 1:  # Those of a batch must stack.
            short = np.subtract(size, item["image"].shape[1:])
            margins = [int(side) for missing in short[::-1] for side in (0, missing)]
            item = {key: functional.pad(item[key], margins, value=fill) for key, fill in _PADDING.items()}
        with self._transforming:  # It has one random state.
            self.transform.set_random_state(int(rng.integers(2**31)))
            item = self.transform(item)
        return {key: item[key].as_subclass(Tensor) for key in _PADDING}


class ValidationScans(Dataset):
    """This process's share of the validation scans, whole. `data` is as for `Patches`."""

    def __init__(self, source: Source, data: Any = None) -> None:
        self._examples = own_share(source.validation)

    def __len__(self) -> int:
        return len(self._examples)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        return _item(self._examples[index])


_PADDING = {"image": AIR, "label": 0.0}


def _item(example: Example) -> dict[str, Tensor]:
    return {"image": example.image[None].float(), "label": example.label[None].float()}


def _crop(example: Example, patch_size: Sequence[int], rng: np.random.Generator) -> Example:
    shape = np.array(example.label.shape)
    # Short of the whole scan by a little, so that vessels fall anywhere on the network's coarser grids.
    size = np.minimum(patch_size, shape - rng.integers(shape // 16 + 1))
    centre = rng.integers(shape)
    if rng.random() < _ON_VESSEL and example.vessel_positions.size:
        vessel = np.array(np.unravel_index(rng.choice(example.vessel_positions), example.label.shape))
        centre = vessel + rng.integers(-size // 4, size // 4 + 1)
    start = np.clip(centre - size // 2, 0, shape - size)
    box = tuple(slice(first, first + length) for first, length in zip(start, size, strict=True))
    return Example(example.image[box], example.label[box])
