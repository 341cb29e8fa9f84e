"""`configs/train.yaml`, run from Python."""

import logging
from typing import Any

from monai.bundle import ConfigWorkflow

from angiolift.errors import InputError
from angiolift.files import BUNDLE_ROOT


def train(**overrides: Any) -> None:
    """Give paths as `Path`: MONAI reads a string that starts with $, @ or % as an instruction."""
    given = {name: value for name, value in overrides.items() if value is not None}
    config = str(BUNDLE_ROOT / "configs" / "train.yaml")
    # The caller's logging stays. MONAI would warn of that, and Ignite would repeat each error.
    for name in ("monai.bundle.workflows", "ignite"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    workflow = ConfigWorkflow(config, logging_file=False, bundle_root=BUNDLE_ROOT, **given)
    workflow.initialize()
    try:
        workflow.run()
    except SystemExit as stop:  # How a config refuses, since MONAI would print a traceback for an error.
        if not isinstance(stop.code, str):
            raise
        raise InputError(stop.code.removeprefix("angiolift: ")) from None
