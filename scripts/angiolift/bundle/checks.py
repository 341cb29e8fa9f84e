"""The checks on overrides that `python -m monai.bundle run` leaves out."""

import inspect
import json
import re
from pydoc import locate
from typing import Any

from monai.bundle import ConfigComponent

from angiolift.bundle.running import MONAI_IDS
from angiolift.bundle.values import as_flag, as_path
from angiolift.errors import InputError, unknown

PATH_IDS = ("bundle_root", "dataset_dir", "output_dir", "model", "init_from", "tissue_scan")


def check_overrides(given: dict[str, Any], declared: dict[str, Any], *, run_id: str = "run") -> None:
    """Refuse ids that would be ignored, and paths or flags that did not survive the command line."""
    # A new id that something refers to is part of the user's own overlay, not a misspelling.
    referred = set(re.findall(r"@(\w+)", json.dumps(given, default=repr)))
    accepted = referred | MONAI_IDS | {run_id}
    _refuse_unknown(
        {name: given[name] for name in given if name in declared or name not in accepted}, declared
    )
    for name, default in declared.items():
        if name in PATH_IDS:
            as_path(name, given[name])
        elif isinstance(default, bool) and not str(given[name]).startswith(("$", "@")):
            as_flag(name, given[name])


def _refuse_unknown(given: dict[str, Any], declared: dict[str, Any], prefix: str = "--") -> None:
    for name, value in given.items():
        if name in declared:
            if isinstance(value, dict) and isinstance(declared[name], dict):
                _refuse_unknown(value, declared[name], f"{prefix}{name}#")
        elif prefix == "--" or not (name.startswith("_") or _is_new_part(given, value)):  # As `_disabled_`.
            known = _argument_names(given["_target_"]) if "_target_" in given else list(declared)
            if known is not None and name not in known:
                raise unknown("override", prefix + name, [prefix + other for other in known])


def _is_new_part(group: dict[str, Any], value: Any) -> bool:
    """A group such as `key_metric` takes components under any name."""
    return "_target_" not in group and ConfigComponent.is_instantiable(value)


def _argument_names(target: str) -> list[str] | None:
    """The keywords that a component takes; None if it takes any."""
    component: Any = locate(ConfigComponent({"_target_": target}).resolve_module_name())
    if component is None:
        raise InputError(f"unknown _target_ {target}; give one of MONAI's names, or a full dotted path")
    parameters = inspect.signature(component).parameters
    return None if any(p.kind is p.VAR_KEYWORD for p in parameters.values()) else list(parameters)
