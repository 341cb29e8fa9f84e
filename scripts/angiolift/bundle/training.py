"""`configs/train.yaml`, run from Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from angiolift.files import BUNDLE_ROOT

_CONFIG = "train.yaml"


def train(overlays: Sequence[Path] = (), **overrides: Any) -> None:
    """Give paths as `Path`: MONAI reads a string that starts with $, @ or % as an instruction."""
    from angiolift.bundle.overrides import run_config  # MONAI is slow to import.

    given = {name: value for name, value in overrides.items() if value is not None}
    run_config(_CONFIG, given, overlays)


def fine_tuning_rate() -> float:
    """The learning rate of `lift` with `init_from`."""
    config = yaml.safe_load((BUNDLE_ROOT / "configs" / _CONFIG).read_bytes())
    return config["recipes"]["lift"]["from_weights"]["learning_rate"]
