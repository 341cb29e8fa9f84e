"""What a researcher watches: the terminal and TensorBoard. Only rank 0 speaks."""

import shlex

from ignite.engine import Events
from monai.engines import Evaluator
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from angiolift.evaluation.picture import error_picture
from angiolift.io import VIEW_AXES
from angiolift.networks import segments_projections
from angiolift.ranks import rank
from angiolift.training.trainer import Trainer


class ProgressBar:
    """A bar over the whole budget, a line for each epoch, and a closing line."""

    def attach(self, trainer: Trainer) -> None:
        if rank() == 0:
            trainer.add_event_handler(Events.STARTED, self._open)
            trainer.add_event_handler(Events.ITERATION_COMPLETED, self._advance)
            trainer.add_event_handler(Events.EPOCH_COMPLETED, self._report_epoch)
            trainer.add_event_handler(Events.COMPLETED, self._close)

    def _open(self, trainer: Trainer) -> None:
        settings = trainer.plan.settings
        print(f"Training {settings.architecture} on {trainer.state.device}, into {trainer.plan.folder}")
        layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        self._bar = tqdm(total=1.0, initial=min(1.0, trainer.spent), bar_format=layout, mininterval=1)

    def _advance(self, trainer: Trainer) -> None:
        self._bar.update(max(0.0, min(0.9999, trainer.spent) - self._bar.n))

    def _report_epoch(self, trainer: Trainer) -> None:
        row = trainer.progress.history[-1]
        scores = ", ".join(f"{name} {row[name]:.4f}" for name in _CURVES if name in row)
        tqdm.write(f"epoch {row['epoch']}, {row['minutes']:.1f} min: {scores}")

    def _close(self, trainer: Trainer) -> None:
        self._bar.close()
        best = trainer.progress.history[trainer.progress.best_epoch - 1]
        if trainer.spent < 1:
            print(f"Stopped early: no better {trainer.plan.settings.monitor} for too many epochs.")
        if best["val_scans"]:
            print(
                f"Best epoch: {best['epoch']}, with Dice {best['val_dice']:.4f} on {best['val_scans']} scans."
            )
        else:
            print("Nothing was validated: all scans were trained on. These are the last epoch's weights.")
        run = shlex.quote(str(trainer.plan.folder))
        if segments_projections(trainer.bare_network):
            print(f"This model segments MIPs. To score it, run configs/evaluate.yaml with --model {run}")
        else:
            print(f"To use the model: angiolift segment SCAN --output MASK --model {run}")


class Curves:
    """TensorBoard curves, and MIPs of a validation scan: hits green, misses blue, false alarms red."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator

    def attach(self, trainer: Trainer) -> None:
        if rank() == 0:
            trainer.add_event_handler(Events.EPOCH_COMPLETED, self._write)

    def _write(self, trainer: Trainer) -> None:
        row, step = trainer.progress.history[-1], trainer.progress.steps
        if not hasattr(self, "_writer"):
            self._writer = SummaryWriter(trainer.plan.folder / "tensorboard", purge_step=step)
            trainer.add_event_handler(Events.COMPLETED, lambda: self._writer.close())
        for name in _CURVES:
            if name in row:
                self._writer.add_scalar(name, row[name], step)
        self._writer.add_scalar("learning_rate", trainer.optimizer.param_groups[0]["lr"], step)
        if output := self.evaluator.state.output:
            image, label, logits = (output[key][0, 0].cpu().numpy() for key in ("image", "label", "pred"))
            views = VIEW_AXES
            if segments_projections(trainer.bare_network):  # The first of its stack.
                image, label, logits, views = image[..., :1], label[..., :1], logits[..., :1], {"coronal": 2}
            for view, axis in views.items():
                picture = error_picture(image, label > 0, logits > 0, axis)
                self._writer.add_image(view, picture, step, dataformats="HWC")
        self._writer.flush()


_CURVES = ("train_loss", "val_loss", "val_dice")
