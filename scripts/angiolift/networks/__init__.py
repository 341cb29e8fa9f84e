"""The architectures, by name. Each maps normalised RAS `(B, 1, X, Y, Z)` volumes to logits in eval mode."""

import inspect
from importlib import import_module
from typing import Any

from torch import nn

from angiolift.errors import unknown

# Imported on demand: some need MONAI, which takes seconds to load.
ARCHITECTURES = {
    "lift": ("angiolift.networks.lift.network", "LiftNet"),
    "paper": ("angiolift.networks.paper.backprojecting", "PaperNet"),
    "random": ("angiolift.networks.paper.backprojecting", "RandomNet"),
    "mip2d": ("angiolift.networks.paper.baselines", "MipNet"),
    "slices": ("angiolift.networks.paper.baselines", "SliceNet"),
    "unet3d": ("angiolift.networks.paper.baselines", "VolumeNet"),
    "dynunet": ("angiolift.networks.dynunet", "ReferenceUNet"),
}


def segments_projections(network: object) -> bool:
    """Whether the network takes, and labels, what its `project` makes of a volume, and not the volume."""
    return hasattr(network, "project")


def build_network(architecture: str, settings: dict[str, Any]) -> nn.Module:
    """A new network. Only names in `ARCHITECTURES` are built, so a run folder cannot name code to run."""
    return _network_class(architecture)(**complete_settings(architecture, settings))


def complete_settings(architecture: str, settings: dict[str, Any]) -> dict[str, Any]:
    """`settings` with the defaults spelt out, so that a saved run outlives a change of default."""
    parameters = inspect.signature(_network_class(architecture)).parameters
    for name in settings:
        if name not in parameters:
            raise unknown(f"setting of {architecture}:", name, parameters)
    return {name: parameter.default for name, parameter in parameters.items()} | settings


def _network_class(architecture: str) -> type[nn.Module]:
    if architecture not in ARCHITECTURES:
        raise unknown("architecture", str(architecture), ARCHITECTURES)
    module, name = ARCHITECTURES[architecture]
    return getattr(import_module(module), name)
