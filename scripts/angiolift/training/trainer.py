"""The Ignite engine of a run, and the record that its handlers share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from ignite.engine import Events
from monai.engines import IterationEvents, SupervisedTrainer, default_prepare_batch
from torch import Tensor

from angiolift.errors import InputError
from angiolift.pipeline.device import leaving_cores
from angiolift.ranks import rank, wait_for_all
from angiolift.training.loaders import MixedLoader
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
        if plan.phantom_share and not isinstance(arguments["train_data_loader"], MixedLoader):
            raise InputError("only the default train#dataloader draws phantoms; give scans alone, or keep it")
        self.plan = plan
        self.progress = Progress()
        self.spent = 0.0  # The share of the budget, from 0 to 1.
        super().__init__(
            device,
            _NO_LIMIT,
            epoch_length=plan.settings.steps_per_epoch,
            # A GPU waits for `lift`'s many small launches, and casts would add to them.
            amp=device.type == "cuda" and plan.settings.architecture != "lift",
            prepare_batch=_plain_batch,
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
        threads = 0
        if isinstance(self.data_loader, MixedLoader):
            self.data_loader.first_step, threads = self.state.iteration, self.data_loader.threads
        with leaving_cores(threads), _without_denormals():
            super().run()
        wait_for_all()  # So that the run is whole on disk, whichever rank goes on to use it.

    def _begin_epoch(self) -> None:
        torch.manual_seed(hash((self.plan.settings.seed, rank(), self.state.epoch)))

    def _clip_gradients(self) -> None:
        if self.scaler is not None:
            self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT, foreach=True)


def _plain_batch(*arguments: Any, **options: Any) -> tuple[Tensor, ...]:
    """MONAI's loaders give `MetaTensor`s, which would slow down every operation of the network."""
    parts: Any = default_prepare_batch(*arguments, **options)
    return tuple(part.as_subclass(Tensor).float() for part in parts)


@contextmanager
def _without_denormals() -> Iterator[None]:
    """The gradients of sure voxels are so small that a CPU slows down on them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
