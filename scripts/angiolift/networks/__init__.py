"""The architectures, by name. Ours map normalised RAS `(B, 1, X, Y, Z)` of any size to logits."""

import inspect
import re
from importlib import import_module
from typing import Any

from torch import nn

from angiolift.errors import InputError, unknown

# Imported on demand: some need MONAI, which takes seconds to load.
ARCHITECTURES = {
    "lift": "angiolift.networks.lift.network.LiftNet",
    "paper": "angiolift.networks.paper.backprojecting.PaperNet",
    "random": "angiolift.networks.paper.backprojecting.RandomNet",
    "mip2d": "angiolift.networks.paper.baselines.MipNet",
    "slices": "angiolift.networks.paper.baselines.SliceNet",
    "unet3d": "angiolift.networks.paper.baselines.VolumeNet",
    "dynunet": "angiolift.networks.dynunet.ReferenceUNet",
}
_FETCHES = re.compile(r"pretrained|url|filename|path_or|_path$")  # Arguments of some of MONAI's networks.


def build_network(architecture: str, settings: dict[str, Any]) -> nn.Module:
    """A new network: ours, or one of `monai.networks.nets`. So a run folder cannot name code to run."""
    arguments = _defaults(architecture) | complete_settings(architecture, settings)
    if fetching := [name for name, value in arguments.items() if value and _FETCHES.search(name)]:
        raise InputError(f"{architecture} would fetch files for its setting {fetching[0]}; switch that off")
    return network_class(architecture)(**arguments)


def complete_settings(architecture: str, settings: dict[str, Any]) -> dict[str, Any]:
    """`settings`, with our networks' defaults spelt out, so that a saved run outlives a change of default."""
    parameters = inspect.signature(network_class(architecture)).parameters
    for name in settings:
        if name not in parameters:
            raise unknown(f"setting of {architecture}:", name, parameters)
    return _defaults(architecture) | settings if architecture in ARCHITECTURES else settings


def projected_views(architecture: str, settings: dict[str, Any]) -> int | None:
    """How many MIPs a network takes in place of a volume; None for one that takes the volume."""
    return complete_settings(architecture, settings)["views"] if architecture == "mip2d" else None


def network_class(architecture: str) -> type[nn.Module]:
    module, _, name = ARCHITECTURES.get(architecture, f"monai.networks.nets.{architecture}").rpartition(".")
    found = getattr(import_module(module), name, None) if architecture.isidentifier() else None
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise unknown("architecture", architecture, ARCHITECTURES)
    return found


def _defaults(architecture: str) -> dict[str, Any]:
    parameters = inspect.signature(network_class(architecture)).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}
