"""What an overlay has swapped, by name and with plain arguments, so that a run can record it."""

import hashlib
import json
from collections.abc import Collection, Iterator
from pydoc import locate
from typing import Any

from monai.bundle import ConfigComponent, ConfigParser

from angiolift.bundle.running import running_config
from angiolift.errors import InputError
from angiolift.networks import ARCHITECTURES
from angiolift.pipeline.preprocessing import Described, Preprocessing
from angiolift.training.plan import Swaps

_READER = "angiolift.bundle.transforms.LoadScand"
_OUR_STEPS = "angiolift.pipeline.steps."
_USUAL_TARGETS = ("angiolift.", "Compose", "Dataset", "CacheDataset")
# The plan and the split keep these.
_KEPT_ELSEWHERE = ("train#dataset#data", "validate#dataset#data", "train#trainer#max_epochs")


def find_swaps(config: str) -> Swaps:
    """Refuses a network or a preprocessing that a model could not record."""
    running = running_config()
    parser, declared = running.parser, running.declared(config)
    steps = _steps(parser)
    Preprocessing(steps)
    is_ours = _referred(parser, "network_def") == declared["network_def"]
    overlay = _overlay_of(config, without=_KEPT_ELSEWHERE)
    return Swaps(None if is_ours else _network(parser), steps, _steps(ConfigParser(declared)), overlay)


def overlay_digest(config: str) -> str | None:
    """What decides masks beside the settings, as a checksum. None if nothing does, as with the command.

    Components that are not ours count wherever they stand, since the config itself may have been edited.
    """
    given = {name: value for name, value in running_config().parser.get().items() if name != "handlers"}
    changes = [_overlay_of(config, without=("dataset#data", "handlers")), list(_others_components(given))]
    text = json.dumps(changes, sort_keys=True, default=_without_address)
    return hashlib.sha256(text.encode()).hexdigest() if any(changes) else None


def _others_components(config: Any) -> Iterator[dict[str, Any]]:
    if ConfigComponent.is_instantiable(config) and not str(config["_target_"]).startswith(_USUAL_TARGETS):
        yield config
    elif isinstance(config, dict | list):
        for part in config.values() if isinstance(config, dict) else config:
            yield from _others_components(part)


def _overlay_of(config: str, without: Collection[str]) -> dict[str, Any]:
    """Whatever differs from the config, but for the settings at its head, as JSON values."""
    running = running_config()
    ids = list(running.declared(config))
    skipped = [*ids[: ids.index("imports")], *without]
    changes = {
        name: value
        for name, value in running.changes(config).items()
        if not any(f"{name.lstrip('+')}#".startswith(f"{other}#") for other in skipped)
    }
    return json.loads(json.dumps(changes, default=_without_address))


def _without_address(value: object) -> str:
    """An object given from Python must read the same in the next process."""
    return type(value).__name__ if " at 0x" in repr(value) else repr(value)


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
    try:
        return json.loads(json.dumps(parser.get_parsed_content(name)))
    except (TypeError, ValueError):
        raise InputError(
            f"{name} cannot be saved with a model; give numbers, text or lists, that do not depend on @plan"
        ) from None


def _referred(parser: ConfigParser, name: str) -> Any:
    return parser[_followed(parser, name)]


def _followed(parser: ConfigParser, name: str) -> str:
    """The id that holds the value, where this one only refers to it."""
    value = parser.get(name)
    return _followed(parser, value[1:]) if isinstance(value, str) and value.startswith("@") else name
