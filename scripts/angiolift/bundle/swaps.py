"""What an overlay has swapped, by name and with plain arguments, so that a run can record it."""

import json
import re
from contextlib import suppress
from pydoc import locate
from typing import Any

from monai.bundle import ConfigComponent, ConfigParser

from angiolift.bundle.overlays import overlay_of
from angiolift.bundle.running import running_config
from angiolift.errors import InputError
from angiolift.networks import ARCHITECTURES
from angiolift.pipeline.preprocessing import Described, Preprocessing
from angiolift.training.plan import Swaps

_READER = "angiolift.bundle.transforms.LoadScand"
_OUR_STEPS = "angiolift.pipeline.steps."
_FROM_THE_PLAN = re.compile(r"@(plan|settings|survey)\b")  # Which is being made from these swaps.
# The plan and the split keep these.
_KEPT_ELSEWHERE = ("train#dataset#data", "validate#dataset#data", "train#trainer#max_epochs")


def find_swaps(config: str) -> Swaps:
    """Refuses a network or a preprocessing that a model could not record."""
    running = running_config()
    parser, declared = running.parser, running.declared(config)
    steps = _steps(parser)
    Preprocessing(steps)
    is_ours = _referred(parser, "network_def") == declared["network_def"]
    overlay = overlay_of(config, without=_KEPT_ELSEWHERE)
    return Swaps(None if is_ours else _network(parser), steps, _steps(ConfigParser(declared)), overlay)


def _network(parser: ConfigParser) -> tuple[str, dict[str, Any]]:
    path, arguments = _component(parser, "network_def")
    ours = {target: name for name, target in ARCHITECTURES.items()}
    if path not in ours and not path.startswith("monai.networks.nets."):
        raise InputError(
            f"network_def {path} cannot be saved with a model, since loading one runs no code; "
            "use one of angiolift's networks or of monai.networks.nets"
        )
    return ours.get(path, path.rpartition(".")[2]), arguments


def _steps(parser: ConfigParser) -> list[Described]:
    listing = _followed(parser, f"{_followed(parser, 'preprocessing')}#transforms")
    listed = parser.get(listing)
    names = [f"{listing}#{index}" for index in range(len(listed))] if isinstance(listed, list) else []
    if not names or _path_of(parser, names[0]) != _READER:
        raise InputError(f"preprocessing#transforms must be a list that starts with {_READER}")
    steps = []
    for name in names[1:]:
        path, arguments = _component(parser, name)
        if not path.startswith(("monai.transforms.", _OUR_STEPS)):
            raise InputError(
                f"the preprocessing step {path} cannot be saved with a model, since loading one runs no "
                "code; use angiolift's steps or MONAI's"
            )
        own = _followed(parser, name)
        disabled = "_disabled_" in parser[own] and _plain(parser, f"{own}#_disabled_")
        if not ConfigComponent({"_disabled_": disabled}).is_disabled():
            steps.append({"_target_": path.rpartition(".")[2], **arguments})
    return steps


def _component(parser: ConfigParser, name: str) -> tuple[str, dict[str, Any]]:
    """The full name of its class, and its arguments."""
    path, name = _path_of(parser, name), _followed(parser, name)
    return path, {
        key: _plain(parser, f"{name}#{key}") for key in ConfigComponent(parser[name]).resolve_args()
    }


def _path_of(parser: ConfigParser, name: str) -> str:
    config = _referred(parser, name)
    if not ConfigComponent.is_instantiable(config):
        raise InputError(f"{name} cannot be saved with a model; write it as a _target_ with plain arguments")
    target = ConfigComponent(config, locator=parser.locator).resolve_module_name()
    found: Any = locate(target) if isinstance(target, str) else target
    if found is None:
        raise InputError(f"{name}: unknown _target_ {target}; check its spelling")
    return f"{found.__module__}.{found.__name__}"


def _plain(parser: ConfigParser, name: str) -> Any:
    if not _FROM_THE_PLAN.search(str(_referred(parser, name))):
        with suppress(TypeError):
            return json.loads(json.dumps(parser.get_parsed_content(name)))
    raise InputError(f"{name} cannot be saved with a model; write it out, as numbers, text or lists")


def _referred(parser: ConfigParser, name: str) -> Any:
    return parser[_followed(parser, name)]


def _followed(parser: ConfigParser, name: str) -> str:
    """The id that holds the value, where this one only refers to it."""
    value = parser.get(name)
    return _followed(parser, value[1:]) if isinstance(value, str) and value.startswith("@") else name
