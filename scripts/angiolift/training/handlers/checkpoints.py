"""Everything that a run keeps in its folder, and reading it back to resume."""

import pickle

import torch
from ignite.engine import Events

from angiolift.errors import InputError
from angiolift.pipeline.description import FORMAT
from angiolift.pipeline.model import save_model, save_tensors
from angiolift.ranks import rank
from angiolift.training.history import write_history
from angiolift.training.plan import CHECKPOINT
from angiolift.training.scans import Survey
from angiolift.training.trainer import Progress, Trainer


class Resume:
    """Puts a resumed run back where its last checkpoint left it."""

    def attach(self, trainer: Trainer) -> None:
        if not trainer.plan.has_checkpoint:
            return
        path = trainer.plan.folder / CHECKPOINT
        try:
            saved = torch.load(path, map_location="cpu", weights_only=True)
        except RuntimeError, pickle.UnpicklingError, EOFError:
            raise InputError(f"{path}: damaged; start a new run with --init_from {path.parent}") from None
        trainer.progress = Progress(**saved["progress"])
        trainer.state.epoch = len(trainer.progress.history)
        trainer.state.iteration = trainer.state.epoch * trainer.state.epoch_length

        @trainer.on(Events.STARTED)
        def load() -> None:
            trainer.bare_network.load_state_dict(saved["network"])
            trainer.optimizer.load_state_dict(saved["optimizer"])


class Checkpoints:
    """After each epoch rank 0 writes the best model, the history and the state to resume from."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey

    def attach(self, trainer: Trainer) -> None:
        if rank() == 0:
            trainer.add_event_handler(Events.STARTED, lambda: trainer.plan.claim_folder(self.survey.split))
            trainer.add_event_handler(Events.EPOCH_COMPLETED, self._save)

    def _save(self, trainer: Trainer) -> None:
        folder, progress = trainer.plan.folder, trainer.progress
        save_model(folder, progress.best_weights, self.survey.info)
        write_history(folder, progress.history)
        # Last, so that a run killed before it repeats this epoch and writes the others again.
        state = {"network": trainer.bare_network.state_dict(), "optimizer": trainer.optimizer.state_dict()}
        save_tensors(folder / CHECKPOINT, {"format": FORMAT, "progress": vars(progress), **state})
