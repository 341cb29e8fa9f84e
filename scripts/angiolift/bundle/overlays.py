"""What an overlay changed, in a form that a run or an output folder can remember."""

import hashlib
import json
from collections.abc import Collection, Iterator
from typing import Any

from monai.bundle import ConfigComponent

from angiolift.bundle.running import running_config

_USUAL_TARGETS = ("angiolift.", "Compose", "Dataset", "CacheDataset")


def overlay_of(config: str, without: Collection[str]) -> dict[str, Any]:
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


def overlay_digest(config: str) -> str | None:
    """What decides masks beside the settings, as a checksum. None if nothing does, as with the command.

    Components that are not ours count wherever they stand, since the config itself may have been edited.
    """
    given = {name: value for name, value in running_config().parser.get().items() if name != "handlers"}
    changes = [overlay_of(config, without=("dataset#data", "handlers")), list(_others_components(given))]
    text = json.dumps(changes, sort_keys=True, default=_without_address)
    return hashlib.sha256(text.encode()).hexdigest() if any(changes) else None


def _others_components(config: Any) -> Iterator[dict[str, Any]]:
    if ConfigComponent.is_instantiable(config) and not str(config["_target_"]).startswith(_USUAL_TARGETS):
        yield config
    elif isinstance(config, dict | list):
        for part in config.values() if isinstance(config, dict) else config:
            yield from _others_components(part)


def _without_address(value: object) -> str:
    """An object given from Python must read the same in the next process."""
    return type(value).__name__ if " at 0x" in repr(value) else repr(value)
