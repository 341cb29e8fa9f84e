"""Scoring each epoch, keeping the best, and stopping when that no longer changes."""

import time
from statistics import fmean

import torch
from ignite.engine import Engine, Events
from monai.engines import Evaluator

from angiolift.errors import InputError
from angiolift.pipeline.model import has_finite_weights
from angiolift.ranks import gather
from angiolift.training.replicas import highest_of_all
from angiolift.training.trainer import Trainer


class ScanScores:
    """For the evaluator: the Dice loss and the Dice of each scan."""

    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []

    def attach(self, evaluator: Engine) -> None:
        evaluator.add_event_handler(Events.ITERATION_COMPLETED, self._score)

    def _score(self, evaluator: Evaluator) -> None:
        logits, label = evaluator.state.output["pred"].float(), evaluator.state.output["label"]
        self.rows.append({"loss": 1 - _dice(logits.sigmoid(), label), "dice": _dice(logits > 0, label)})


class Validation:
    """Adds a row to the history after each epoch, and ends the run with the best epoch's weights.

    With nothing to validate on, the last epoch counts as the best. A loss that is not finite stops the run.
    """

    def __init__(self, evaluator: Evaluator, scores: ScanScores) -> None:
        self.evaluator, self.scores = evaluator, scores
        self._losses: list[float] = []

    def attach(self, trainer: Trainer) -> None:
        trainer.add_event_handler(Events.STARTED, self._stop_if_stale)
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self._note_loss)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._validate)
        trainer.add_event_handler(Events.COMPLETED, self._restore_best)

    def _note_loss(self, trainer: Trainer) -> None:
        loss = trainer.state.output["loss"].detach()
        self._losses.append(loss.item())
        _refuse_divergence(trainer, bool(loss.isfinite()))

    def _validate(self, trainer: Trainer) -> None:
        _refuse_divergence(trainer, has_finite_weights(trainer.bare_network))
        progress, epoch, began = trainer.progress, trainer.state.epoch, time.monotonic()
        self.scores.rows.clear()
        if self.evaluator.state.epoch_length:
            self.evaluator.run(epoch)
        rows = gather(self.scores.rows)
        row = {
            "epoch": epoch,
            "steps": progress.steps,
            "train_loss": fmean(self._losses),
            "val_scans": len(rows),
        }
        self._losses.clear()
        if rows:
            row |= {f"val_{name}": fmean(scan[name] for scan in rows) for name in ("loss", "dice")}
        row["validation_seconds"] = time.monotonic() - began
        progress.seconds += row["validation_seconds"]
        progress.history.append(row | {"minutes": progress.seconds / 60})

        monitor = trainer.plan.settings.monitor
        sign = -1 if monitor == "val_loss" else 1
        best = progress.history[progress.best_epoch - 1]
        if not rows or not progress.best_epoch or sign * row[monitor] >= sign * best[monitor]:
            progress.best_epoch = epoch
            weights = trainer.bare_network.state_dict()
            progress.best_weights = {name: value.to("cpu", copy=True) for name, value in weights.items()}
        self._stop_if_stale(trainer)

    def _stop_if_stale(self, trainer: Trainer) -> None:
        if len(trainer.progress.history) - trainer.progress.best_epoch >= trainer.plan.settings.patience:
            trainer.terminate()

    def _restore_best(self, trainer: Trainer) -> None:
        trainer.bare_network.load_state_dict(trainer.progress.best_weights)


def _dice(chances: torch.Tensor, label: torch.Tensor) -> float:
    total = chances.sum() + label.sum()
    return float(2 * (chances * label).sum() / total) if total else 1.0


def _refuse_divergence(trainer: Trainer, finite: bool) -> None:
    if highest_of_all(not finite)[0]:
        best = trainer.progress.best_epoch
        kept = f"the best weights, of epoch {best}, are kept" if best else "no epoch had finished"
        raise InputError(
            f"{trainer.plan.folder}: the loss or the weights turned NaN in epoch {trainer.state.epoch}; "
            f"{kept}. Start a new run with a lower --learning_rate."
        )
