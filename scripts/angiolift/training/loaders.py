"""From MONAI datasets to the batches that the engines iterate over."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from monai.data import CacheDataset
from monai.transforms import Compose, Randomizable
from torch import Tensor
from torch.utils.data import DataLoader

from angiolift.errors import InputError
from angiolift.pipeline.steps import VOLUMES
from angiolift.ranks import own_share, rank, world_size
from angiolift.threads import THREADS, map_ahead
from angiolift.training.phantoms import Phantoms

_ROUND = 100  # Draws, after which each source has had its share.
_PHANTOMS_AHEAD, _BATCHES_AHEAD = 64, 8  # One that needs a new scene is slow.


def cached(data: Sequence[Any], transform: Compose) -> CacheDataset:
    """Our croppers change nothing in place, so a whole scan need not be copied for each patch."""
    return CacheDataset(data, transform, progress=False, copy_cache=False)


class MixedLoader:
    """Endless batches from several datasets, each with its share of the draws.

    A draw depends only on the seed, the rank and its number, so runs repeat and resume.

    Args:
        workers: Processes that make the batches. With a divisor of 48, no two draw the same phantom scene.
    """

    def __init__(
        self,
        datasets: Sequence[Any],
        shares: Sequence[float],
        batch_size: int,
        seed: int,
        device: torch.device,
        workers: int = 0,
    ) -> None:
        if len(shares) != len(datasets) or min(shares) < 0 or not sum(shares):
            raise InputError(f"train#dataloader needs one share for each of its {len(datasets)} datasets")
        self.datasets, self.batch_size, self.seed = datasets, batch_size, seed
        self.first_step, self.workers = 0, workers
        counts = [max(round(_ROUND * share / sum(shares)), share > 0) for share in shares]
        turns = [(source, turn, count) for source, count in enumerate(counts) for turn in range(count)]
        self._round = sorted(turns, key=lambda turn: (turn[1] + 0.5) / turn[2])
        self._draws_phantoms = any(_is_drawn(datasets[source]) for source, *_ in turns)
        # On a CPU a thread takes its core from the network, which pays only if it has phantoms to draw.
        spare_core = self._draws_phantoms and torch.get_num_threads() > 1
        self.threads = int(spare_core) if device.type == "cpu" else THREADS
        self._transforming = threading.Lock()  # A transform has one random state.

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        if self.workers:
            yield from DataLoader(
                self,  # type: ignore[arg-type]
                batch_size=None,
                sampler=itertools.count(self.first_step),
                num_workers=self.workers,
                prefetch_factor=_BATCHES_AHEAD,
                multiprocessing_context="fork",
                generator=torch.Generator(),
            )
        numbers = itertools.count(self.first_step * self.batch_size)
        draws: Iterator[Any] = map(self._draw, numbers)
        if self.threads:
            ahead = _PHANTOMS_AHEAD if self._draws_phantoms else 2 * self.batch_size
            draws = map_ahead(self._draw, numbers, threads=self.threads, ahead=ahead)
        while True:
            yield stack(list(itertools.islice(draws, self.batch_size)))

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        return stack([self._draw(step * self.batch_size + member) for member in range(self.batch_size)])

    def _draw(self, number: int) -> Any:
        rng = np.random.default_rng([self.seed, rank(), number])
        rounds, place = divmod(number, len(self._round))
        source, turn, count = self._round[place]
        dataset = self.datasets[source]
        # Outside the lock, so that several threads can draw.
        phantom = dataset.data[rounds * count + turn] if _is_drawn(dataset) else None
        with self._transforming:
            if isinstance(getattr(dataset, "transform", None), Randomizable):
                dataset.transform.set_random_state(int(rng.integers(2**31)))
            return dataset.transform(phantom) if phantom else dataset[int(rng.integers(len(dataset)))]


def validation_loader(dataset: Any) -> DataLoader:
    """This process's share of the scans. MONAI's metrics wait for every process, so none may go without."""
    everything = range(len(dataset))
    share = own_share(everything) if len(dataset) >= world_size() else everything
    # A generator of its own leaves the network's random numbers alone.
    return DataLoader(dataset, sampler=share, collate_fn=stack, generator=torch.Generator())


def stack(items: Sequence[Any]) -> dict[str, Tensor]:
    """A batch of plain float32 tensors. Some of MONAI's croppers make a list of each item."""
    items = [one for item in items for one in (item if isinstance(item, list) else [item])]
    volumes = {key: [torch.as_tensor(item[key]).as_subclass(Tensor) for item in items] for key in VOLUMES}
    if len({volume.shape for volume in volumes["image"]}) > 1:
        raise InputError("volumes of several sizes do not make a batch; give --patch_size, or --batch_size 1")
    return {
        key: (torch.stack(each) if len(each) > 1 else each[0][None]).float() for key, each in volumes.items()
    }


def _is_drawn(dataset: Any) -> bool:
    return isinstance(getattr(dataset, "data", None), Phantoms)
