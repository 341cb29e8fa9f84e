"""The clock of a run: it sets the learning rate, and says when to stop."""

import time

from ignite.engine import Events

from angiolift.ranks import gather, rank
from angiolift.training.trainer import Trainer


class Budget:
    """Spends `max_minutes` or `max_epochs`, whichever ends first, by rank 0's clock.

    The learning rate rises over `warmup_steps`, holds, and falls to zero over the last `decay_share`.
    """

    def __init__(self, warmup_steps: int, decay_share: float) -> None:
        self.warmup_steps, self.decay_share = warmup_steps, decay_share

    def attach(self, trainer: Trainer) -> None:
        trainer.add_event_handler(Events.STARTED, self._start)
        trainer.add_event_handler(Events.ITERATION_STARTED, self._set_rate)
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self._count_step)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._end_epoch)

    def _start(self, trainer: Trainer) -> None:
        self._origin = trainer.plan.started - trainer.progress.seconds
        self._read_clock(trainer)
        if trainer.spent >= 1 and trainer.progress.history:
            trainer.terminate()

    def _set_rate(self, trainer: Trainer) -> None:
        rise = min(1, (trainer.progress.steps + 1) / self.warmup_steps)
        fall = min(1, max(0, 1 - trainer.spent) / self.decay_share)
        for group in trainer.optimizer.param_groups:
            group["lr"] = trainer.plan.settings.learning_rate * rise * fall

    def _count_step(self, trainer: Trainer) -> None:
        trainer.progress.steps += 1
        self._read_clock(trainer)
        if trainer.spent >= 1:
            trainer.terminate_epoch()

    def _end_epoch(self, trainer: Trainer) -> None:
        if trainer.spent >= 1:
            trainer.terminate()

    def _read_clock(self, trainer: Trainer) -> None:
        settings, progress = trainer.plan.settings, trainer.progress
        progress.seconds = time.monotonic() - self._origin
        shares = [0.0]
        if settings.max_epochs is not None:
            shares.append(progress.steps / (settings.max_epochs * settings.steps_per_epoch))
        if settings.max_minutes is not None and rank() == 0:
            # The last validation is part of the budget too.
            reserve = progress.history[-1].get("validation_seconds", 0) if progress.history else 0
            shares.append((progress.seconds + reserve) / (60 * settings.max_minutes))
        trainer.spent = max(gather(shares))
