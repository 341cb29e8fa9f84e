"""The checks that `python -m monai.bundle run` leaves out, shared by all configs.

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

import inspect
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pydoc import locate
from typing import Any

import yaml

from angiolift.cohort.runner import first_cause
from angiolift.errors import InputError, brief_errors, unknown
from angiolift.files import BUNDLE_ROOT

PATH_IDS = ("bundle_root", "dataset_dir", "output_dir", "model", "init_from")
# Read by MONAI itself, or set by its `--tracking`, so that nothing in a config need refer to them.
_MONAI_IDS = {"_meta_", "imports", "initialize", "finalize", "save_execute_config", "is_not_rank0"}
_MONAI_IDS |= {"tracking_uri", "experiment_name", "run_name"}


def run_engine(config: str, engine: str) -> None:
    """Check the overrides of `configs/<config>`, then build and run the id `engine`, or the id it names."""
    workflow = _calling_workflow()
    if workflow is None:
        raise RuntimeError("this id runs only under `monai.bundle.run` or a ConfigWorkflow")
    with brief_errors(), _unwrapped_errors():
        beside = workflow.config_root_path / config  # A downloaded bundle's may differ from ours.
        path = beside if beside.is_file() else BUNDLE_ROOT / "configs" / config
        declared = yaml.safe_load(path.read_text(encoding="utf-8"))
        check_overrides(workflow.parser.get(), declared, run_id=workflow.run_id)
        built = workflow.parser.get_parsed_content(engine)
        (workflow.parser.get_parsed_content(built) if isinstance(built, str) else built).run()


def root_of_running_bundle() -> Path:
    """The bundle whose config is being run, which may hold other weights than an installed angiolift."""
    workflow = _calling_workflow()
    root = workflow.config_root_path.resolve().parent if workflow else BUNDLE_ROOT
    return root if (root / "models" / "model.json").is_file() else BUNDLE_ROOT


def check_overrides(given: dict[str, Any], declared: dict[str, Any], *, run_id: str = "run") -> None:
    """Refuse ids that would be ignored, and paths or flags that did not survive the command line."""
    # A new id that something refers to is part of the user's own overlay, not a misspelling.
    referred = set(re.findall(r"@(\w+)", json.dumps(given, default=repr)))
    accepted = referred | _MONAI_IDS | {run_id}
    _refuse_unknown(
        {name: given[name] for name in given if name in declared or name not in accepted}, declared
    )
    for name, default in declared.items():
        if name in PATH_IDS:
            as_path(name, given[name])
        elif isinstance(default, bool) and not str(given[name]).startswith(("$", "@")):
            as_flag(name, given[name])


def as_path(name: str, value: object) -> Path | None:
    """The path given for the id `name`, or None if there was none."""
    if value is None or value == "":
        return None
    if not isinstance(value, str | os.PathLike):
        raise InputError(
            f"--{name} was read as the {type(value).__name__} {value!r}, not as a path; "
            f"""quote it twice, as in --{name} '"2024.10"', or start it with ./"""
        )
    if isinstance(value, str) and "::" in value:
        raise InputError(f"--{name} {value}: MONAI turns # into :: in a path; use the angiolift command")
    return Path(value)


def as_flag(name: str, value: object) -> bool:
    """Fire leaves `false` a string, which Python would take for true."""
    text = str(value).lower()
    if text not in ("true", "false", "1", "0"):
        raise InputError(f"--{name} must be true or false, not {value}")
    return text in ("true", "1")


def as_number(name: str, value: Any) -> float | None:
    """YAML leaves `1e-4` a string."""
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError):
        raise InputError(f"--{name} must be a number, not {value}") from None


def _refuse_unknown(given: dict[str, Any], declared: dict[str, Any], prefix: str = "--") -> None:
    for name, value in given.items():
        if name in declared:
            if isinstance(value, dict) and isinstance(declared[name], dict):
                _refuse_unknown(value, declared[name], f"{prefix}{name}#")
        elif not (prefix != "--" and name.startswith("_")):  # `_disabled_` and its kin
            known = _argument_names(given["_target_"]) if "_target_" in given else list(declared)
            if known is not None and name not in known:
                raise unknown("override", prefix + name, [prefix + other for other in known])


def _argument_names(target: str) -> list[str] | None:
    """The keywords that a component takes; None if it takes any."""
    from monai.bundle import ConfigComponent

    component: Any = locate(ConfigComponent({"_target_": target}).resolve_module_name())
    parameters = inspect.signature(component).parameters
    return None if any(p.kind is p.VAR_KEYWORD for p in parameters.values()) else list(parameters)


def _calling_workflow() -> Any:
    """MONAI gives a config no handle on the workflow that runs it, so look up the stack."""
    from monai.bundle import ConfigWorkflow

    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(caller := frame.f_locals.get("self"), ConfigWorkflow):
            return caller
        frame = frame.f_back
    return None


@contextmanager
def _unwrapped_errors() -> Iterator[None]:
    """MONAI wraps whatever a component or a transform raises in RuntimeErrors."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(cause := first_cause(error), InputError | OSError):
            raise cause from None
        raise
