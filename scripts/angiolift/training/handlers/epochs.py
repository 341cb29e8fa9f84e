"""Judging each epoch: whether it stayed finite, how it scored, and whether it is the best."""

from statistics import fmean

from ignite.engine import Events
from monai.engines import Evaluator

from angiolift.errors import InputError
from angiolift.pipeline.model import has_finite_weights
from angiolift.ranks import gather
from angiolift.training.trainer import Trainer


class StopOnNan:
    """Stops all processes together, and before the epoch is saved. Ignite's `TerminateOnNan` does neither."""

    def attach(self, trainer: Trainer) -> None:
        trainer.add_event_handler(
            Events.ITERATION_COMPLETED,
            lambda: self._check(trainer, bool(trainer.state.output["loss"].isfinite())),
        )
        trainer.add_event_handler(
            Events.EPOCH_COMPLETED, lambda: self._check(trainer, has_finite_weights(trainer.bare_network))
        )

    def _check(self, trainer: Trainer, is_finite: bool) -> None:
        if not all(gather([is_finite])):
            best = trainer.progress.best_epoch
            kept = f"the best weights, of epoch {best}, are kept" if best else "no epoch had finished"
            raise InputError(
                f"{trainer.plan.folder}: the loss or the weights turned NaN in epoch {trainer.state.epoch}; "
                f"{kept}. Start a new run with a lower --learning_rate."
            )


class History:
    """Adds a row after each epoch, with the mean training loss and the evaluator's metrics."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self._losses: list[float] = []

    def attach(self, trainer: Trainer) -> None:
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self._note_loss)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._add_row)

    def _note_loss(self, trainer: Trainer) -> None:
        self._losses.append(trainer.state.output["loss"].item())

    def _add_row(self, trainer: Trainer) -> None:
        progress, validated = trainer.progress, self.evaluator.state
        seconds = validated.times[Events.COMPLETED.name] or 0.0
        progress.seconds += seconds
        row = {"epoch": trainer.state.epoch, "steps": progress.steps, "train_loss": fmean(self._losses)}
        row["val_scans"] = len(self.evaluator.data_loader.dataset)  # type: ignore[union-attr, arg-type]
        row |= {name: float(value) for name, value in validated.metrics.items()}
        progress.history.append(row | {"validation_seconds": seconds, "minutes": progress.seconds / 60})
        self._losses.clear()


class KeepBest:
    """Keeps the best epoch's weights, ends the run with them, and ends it when its patience is spent.

    With nothing to validate on, the last epoch is the best. Unlike MONAI's `EarlyStopHandler`, it goes by
    the history, so a resumed run remembers.
    """

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator

    def attach(self, trainer: Trainer) -> None:
        trainer.add_event_handler(Events.STARTED, self._stop_if_stale)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._keep_if_best)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._stop_if_stale)
        trainer.add_event_handler(Events.COMPLETED, self._restore_best)

    def _keep_if_best(self, trainer: Trainer) -> None:
        progress = trainer.progress
        row, best = progress.history[-1], progress.history[progress.best_epoch - 1]
        if not row["val_scans"] or not self._beats(best, row, trainer.plan.settings.monitor):
            progress.best_epoch = trainer.state.epoch
            weights = trainer.bare_network.state_dict()
            progress.best_weights = {name: value.to("cpu", copy=True) for name, value in weights.items()}

    def _beats(self, first: dict[str, float], second: dict[str, float], monitor: str) -> bool:
        key = self.evaluator.state.key_metric_name
        # An overlay's own key metric outranks the recipe's choice.
        if monitor == "val_loss" and monitor in first and key == "val_dice":
            return first[monitor] < second[monitor]
        return self.evaluator.metric_cmp_fn(first[key], second[key])

    def _stop_if_stale(self, trainer: Trainer) -> None:
        if len(trainer.progress.history) - trainer.progress.best_epoch >= trainer.plan.settings.patience:
            trainer.terminate()

    def _restore_best(self, trainer: Trainer) -> None:
        trainer.bare_network.load_state_dict(trainer.progress.best_weights)
