"""A trained model on disk: `model.pt`, a bare state dict, beside `model.json`, which describes it."""

import hashlib
import io
import json
import os
import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from angiolift.errors import InputError
from angiolift.files import BUNDLE_ROOT, atomic_path, write_json
from angiolift.networks import build_network, segments_projections

FORMAT = 1
WEIGHTS = "model.pt"
DESCRIPTION = "model.json"
SHIPPED = BUNDLE_ROOT / "models"


@dataclass(frozen=True)
class ModelInfo:
    """All that is needed, beside the weights, to segment as in training.

    Args:
        architecture: A name in `angiolift.networks.ARCHITECTURES`.
        settings: The network's arguments.
        spacing_mm: The finest and the coarsest spacing trained on, for each of R, A and S.
        mra_only: Whether it was trained on phantoms alone, and so knows nothing but MR angiograms.
    """

    architecture: str
    settings: dict[str, Any]
    spacing_mm: list[list[float]]
    mra_only: bool

    def __post_init__(self) -> None:
        finest, coarsest = self.spacing_mm
        if len(finest) != 3 or not all(0 < low <= high for low, high in zip(finest, coarsest, strict=True)):
            raise ValueError(f"spacing_mm must be the finest and coarsest of three axes: {self.spacing_mm}")


@dataclass(frozen=True)
class Model:
    """A network in eval mode, with its description, and a digest that changes when either does."""

    name: str
    digest: str
    info: ModelInfo
    network: nn.Module


def load_model(model: str | os.PathLike[str] | None = None) -> Model:
    """Open a run folder, or the shipped model for None or `shipped`. None of its content is run as code."""
    folder = SHIPPED if model is None or model == "shipped" else Path(model)
    for name in (DESCRIPTION, WEIGHTS):
        if not (folder / name).is_file():
            raise InputError(f"{folder}: no {name} here; give the folder of a run that has finished an epoch")
    description, weights = (folder / DESCRIPTION).read_bytes(), (folder / WEIGHTS).read_bytes()
    info = _parse(description, folder / DESCRIPTION)
    try:
        with torch.random.fork_rng(devices=[]):  # Leave the caller's random numbers alone.
            network = build_network(info.architecture, info.settings)
        network.load_state_dict(torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True))
    except (RuntimeError, pickle.UnpicklingError, EOFError, TypeError, ValueError, LookupError):
        raise InputError(
            f"{folder / WEIGHTS}: damaged, or not the weights that {DESCRIPTION} describes; "
            "copy the run again"
        ) from None
    if not has_finite_weights(network):
        raise InputError(f"{folder / WEIGHTS}: holds weights that are not finite; train the model again")
    name = "shipped" if folder == SHIPPED else folder.resolve().name
    return Model(name, hashlib.sha256(description + weights).hexdigest(), info, network.eval())


def load_volumetric_model(model: str | os.PathLike[str] | None = None) -> Model:
    """`load_model`, for any use that ends in a 3D mask."""
    loaded = load_model(model)
    if segments_projections(loaded.network):
        raise InputError(
            f"{model}: a {loaded.info.architecture} model segments MIPs, not volumes, and gives no mask; "
            "score it with configs/evaluate.yaml, or use another architecture"
        )
    return loaded


def save_model(folder: Path, weights: dict[str, torch.Tensor], info: ModelInfo) -> None:
    """Write a folder that `load_model` opens."""
    write_json(folder / DESCRIPTION, {"format": FORMAT, **asdict(info)})
    save_tensors(folder / WEIGHTS, {name: value.cpu().contiguous() for name, value in weights.items()})


def save_tensors(target: Path, content: dict[str, Any]) -> None:
    """`torch.save`, whole or not at all. Through memory, so that a full disk is a plain OSError."""
    buffer = io.BytesIO()
    torch.save(content, buffer)
    with atomic_path(target) as path:
        path.write_bytes(buffer.getbuffer())


def has_finite_weights(network: nn.Module) -> bool:
    return all(bool(value.isfinite().all()) for value in network.state_dict().values())


def _parse(description: bytes, path: Path) -> ModelInfo:
    try:
        fields = json.loads(description)
        version = fields.pop("format")
        if version == FORMAT:
            return ModelInfo(**fields)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path}: damaged, or not written by angiolift; copy the run again") from None
    raise InputError(f"{path}: has format {version}, and this release reads {FORMAT}; upgrade angiolift")
