"""What happens between steps and between epochs, in the order that `configs/train.yaml` lists it."""

from angiolift.training.handlers.budget import Budget
from angiolift.training.handlers.checkpoints import Checkpoints, Resume
from angiolift.training.handlers.display import Curves, ProgressBar
from angiolift.training.handlers.epochs import History, KeepBest, StopOnNan

__all__ = ["Budget", "Checkpoints", "Curves", "History", "KeepBest", "ProgressBar", "Resume", "StopOnNan"]
