"""Running a config with its overrides: checked first, and with errors in one line.

A config starts its engine through `run_engine`, in place of `$@train#trainer.run()`:

    training:
      _target_: angiolift.bundle.overrides.run_engine
      _requires_: "@find_code"
      config: train.yaml
      engine: train#trainer
    run: "@training"

Configs reach this package only by `_target_`. An `$import` of it would be tried before `find_code` has
put scripts/ on the path, and fail in silence where nothing is installed.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from monai.bundle import ConfigParser
from monai.bundle.utils import merge_kv

from angiolift.bundle.checks import check_overrides
from angiolift.bundle.running import CONFIGS, RunningConfig, running_config
from angiolift.cohort.runner import first_cause
from angiolift.errors import InputError, brief_errors

# A bundle packed by 0.1.0 calls on whichever angiolift is installed. Its configs are known by these ids,
# and today's stand in for them.
_REPLACED = {"train": "source", "evaluate": "chosen_evaluator"}
_OTHERS_COMPONENT = re.compile(r"Failed to instantiate component '(?:monai|torch)[\w.]*\.(\w+)'")


def run_engine(config: str, engine: str) -> None:
    """Check the overrides of `configs/<config>`, then build and run the id `engine`."""
    running, name = running_config(), Path(config).stem
    with brief_errors():
        if _REPLACED.get(name) in running.declared(config):
            run_config(f"{name}.yaml", {"bundle_root": running.bundle_root} | running.changes(config))
        else:
            _run(running, config, engine)


def run_config(config: str, overrides: dict[str, Any], overlays: Sequence[Path] = ()) -> None:
    """The same from Python, where bad input raises InputError, and logging is left as it is."""
    parser = ConfigParser(ConfigParser.load_config_file(CONFIGS / config))
    for changes in (*map(_read_overlay, overlays), overrides):
        for name, value in changes.items():
            try:
                merge_kv(parser, name, value)
            except KeyError, IndexError, ValueError:
                raise InputError(f"{name}: {config} has no such id, or takes no such value there") from None
    parser.parse()
    _run(RunningConfig(parser), config, parser[parser["run"].removeprefix("@")]["engine"])


def _run(running: RunningConfig, config: str, engine: str) -> None:
    with _unwrapped_errors():
        check_overrides(running.parser.get(), running.declared(config), run_id=running.run_id)
        running.parser.get_parsed_content(engine).run()


def _read_overlay(path: Path) -> dict[str, Any]:
    try:
        overlay = ConfigParser.load_config_file(path)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: not a YAML or JSON overlay: {' '.join(str(error).split())}") from None
    if not overlay or not isinstance(overlay, dict):
        raise InputError(f"{path}: sets no id; an overlay holds lines such as learning_rate: 0.001")
    return overlay


@contextmanager
def _unwrapped_errors() -> Iterator[None]:
    """MONAI wraps whatever a component or a transform raises in RuntimeErrors."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(cause := first_cause(error), InputError | OSError):
            raise cause from None
        wrapper: BaseException = error
        while wrapper.__cause__ not in (None, cause):
            wrapper = wrapper.__cause__  # type: ignore[assignment]
        if isinstance(cause, TypeError | ValueError) and (failed := _OTHERS_COMPONENT.match(str(wrapper))):
            raise InputError(f"{failed[1]} does not take the arguments in the config: {cause}") from None
        raise
