"""The Ignite engine of a run, and the record that its handlers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from ignite.engine import Events
from monai.data import get_track_meta, set_track_meta
from monai.engines import IterationEvents, SupervisedTrainer
from torch import Tensor

from angiolift.ranks import rank
from angiolift.training.plan import Plan

_NO_LIMIT = 10**9
_LARGEST_GRADIENT = 1.0


@dataclass
class Progress:
    """How far a run has come. A checkpoint holds it."""

    steps: int = 0
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)  # One row for each epoch.
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


class Trainer(SupervisedTrainer):
    """MONAI's trainer, with epochs of a fixed number of steps that a seed repeats, and clipped gradients.

    `max_epochs` is where MONAI Label puts its limit; the config hands it on to `plan`.
    """

    def __init__(self, plan: Plan, device: torch.device, max_epochs: int | None, **arguments: Any) -> None:
        self.plan = plan
        self.progress = Progress()
        self.spent = 0.0  # The share of the budget, from 0 to 1.
        super().__init__(
            device,
            _NO_LIMIT,
            epoch_length=plan.settings.steps_per_epoch,
            amp=device.type == "cuda",
            decollate=False,
            optim_set_to_none=True,
            **arguments,
        )
        self.add_event_handler(Events.EPOCH_STARTED, self._begin_epoch)
        self.add_event_handler(IterationEvents.BACKWARD_COMPLETED, self._clip_gradients)

    @property
    def bare_network(self) -> torch.nn.Module:
        """The network without its DDP wrapper."""
        return getattr(self.network, "module", self.network)

    def run(self) -> None:  # type: ignore[override]
        patches: Any = self.data_loader.dataset  # type: ignore[union-attr]
        patches.first_index = self.state.iteration * self.plan.settings.batch_size
        with _cpu_set_up(leaving=patches.threads), _plain_tensors():
            super().run()

    def _begin_epoch(self) -> None:
        torch.manual_seed(hash((self.plan.settings.seed, rank(), self.state.epoch)))

    def _clip_gradients(self) -> None:
        if self.scaler is not None:
            self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT, foreach=True)


@contextmanager
def _cpu_set_up(leaving: int) -> Iterator[None]:
    """Torch's threads wait for one another, so none should share a core with a loader's thread."""
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, threads - leaving))
    torch.set_flush_denormal(True)  # The gradients of sure voxels are so small that a CPU slows down on them.
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


@contextmanager
def _plain_tensors() -> Iterator[None]:
    """A patch has no metadata, and tracking it would take most of the transforms' time."""
    tracked = get_track_meta()
    set_track_meta(False)
    try:
        yield
    finally:
        set_track_meta(tracked)
