"""What a researcher watches: the terminal and TensorBoard. Only rank 0 speaks."""

import shlex
import time

from ignite.engine import Events
from monai.engines import Evaluator
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary
from tqdm import tqdm

from angiolift.evaluation.picture import error_picture
from angiolift.io import VIEW_AXES
from angiolift.pipeline.description import ModelInfo
from angiolift.ranks import rank
from angiolift.training.history import scores_of
from angiolift.training.trainer import Trainer


class ProgressBar:
    """A bar over the whole budget, a line for each epoch, and a closing line."""

    def __init__(self, info: ModelInfo) -> None:
        self.info = info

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
        scores = ", ".join(f"{name} {value:.4f}" for name, value in scores_of(row).items())
        tqdm.write(f"epoch {row['epoch']}, {row['minutes']:.1f} min: {scores}")

    def _close(self, trainer: Trainer) -> None:
        self._bar.close()
        best = trainer.progress.history[trainer.progress.best_epoch - 1]
        if trainer.spent < 1:
            print(f"Stopped early: no better epoch among the last {trainer.plan.settings.patience}.")
        if best["val_scans"]:
            dice = f"with Dice {best['val_dice']:.4f}" if "val_dice" in best else "by the key metric"
            print(f"Best epoch: {best['epoch']}, {dice} on {best['val_scans']} scans.")
        else:
            print("Nothing was validated: all scans were trained on. These are the last epoch's weights.")
        run = shlex.quote(str(trainer.plan.folder))
        if not self.info.gives_masks:
            print(f"This model segments MIPs. To score it, run configs/evaluate.yaml with --model {run}")
        else:
            print(f"To use the model: angiolift segment SCAN --output MASK --model {run}")


class Curves:
    """TensorBoard curves, and MIPs of a validation scan: hits green, misses blue, false alarms red."""

    def __init__(self, evaluator: Evaluator, info: ModelInfo) -> None:
        self.evaluator, self.info = evaluator, info
        self._name = f"events.out.tfevents.{time.time():.6f}"

    def attach(self, trainer: Trainer) -> None:
        if rank() == 0:
            trainer.add_event_handler(Events.EPOCH_COMPLETED, self._write)

    def _write(self, trainer: Trainer) -> None:
        values = scores_of(trainer.progress.history[-1]) | {
            "learning_rate": trainer.optimizer.param_groups[0]["lr"]
        }
        summaries = [summary.scalar(name, value) for name, value in values.items()]
        if output := self.evaluator.state.output:
            volumes = [output[key][0, 0].cpu().numpy() for key in ("image", "label", "pred")]
            views = VIEW_AXES
            if not self.info.gives_masks:  # The first MIP of its stack.
                volumes, views = [volume[..., :1] for volume in volumes], {"coronal": 2}
            image, label, mask = volumes
            for view, axis in views.items():
                picture = error_picture(image, label > 0, mask > 0, axis)
                summaries.append(summary.image(view, picture, dataformats="HWC"))
        # Not by a SummaryWriter, whose thread meets a full disk with a traceback.
        path = trainer.plan.folder / "tensorboard" / self._name
        path.parent.mkdir(exist_ok=True)
        try:
            with path.open("ab") as file:
                for each in summaries:
                    event = Event(wall_time=time.time(), step=trainer.progress.steps, summary=each)
                    RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
