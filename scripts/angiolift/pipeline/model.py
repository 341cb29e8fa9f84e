"""A trained model on disk: `model.pt`, a bare state dict, beside `model.json`, which describes it."""

import hashlib
import io
import os
import pickle
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import nn

from angiolift.errors import InputError
from angiolift.files import BUNDLE_ROOT, atomic_path, write_json
from angiolift.networks import build_network
from angiolift.pipeline.description import DESCRIPTION, FORMAT, ModelInfo, parse_description
from angiolift.pipeline.preprocessing import Preprocessing

WEIGHTS = "model.pt"
LICENCE = "LICENSE"  # Only beside weights that are not under the bundle's.
_SHIPPED_FOLDERS = {"shipped": "models"}  # By name, below a bundle's root.
SHIPPED = BUNDLE_ROOT / _SHIPPED_FOLDERS["shipped"]

ModelName = str | os.PathLike[str] | None  # A run folder, or a shipped model's name. None is `shipped`.


@dataclass(frozen=True)
class Model:
    """A network in eval mode, its description and preprocessing, and a digest that changes with them."""

    name: str
    digest: str
    info: ModelInfo
    network: nn.Module
    preprocessing: Preprocessing
    licence: bytes | None


def model_folder(model: ModelName, bundle_root: Path = BUNDLE_ROOT) -> Path:
    name = model or "shipped"
    return bundle_root / _SHIPPED_FOLDERS[name] if name in _SHIPPED_FOLDERS else Path(name)


def describe_model(model: ModelName = None) -> ModelInfo:
    """Its description alone, which is quicker than loading it."""
    path = model_folder(model) / DESCRIPTION
    return parse_description(_content(path), path)


def load_model(model: ModelName = None) -> Model:
    """Open a run folder or a shipped model. None of its content is run as code."""
    folder = model_folder(model)
    description, weights = _content(folder / DESCRIPTION), _content(folder / WEIGHTS)
    info = parse_description(description, folder / DESCRIPTION)
    try:
        preprocessing = info.build_preprocessing()
        with torch.random.fork_rng(devices=[]):  # Leave the caller's random numbers alone.
            network = build_network(info.architecture, info.settings)
        network.load_state_dict(torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True))
    except InputError as error:
        raise InputError(f"{folder / DESCRIPTION}: {error}") from None
    except RuntimeError, pickle.UnpicklingError, EOFError, TypeError, ValueError, LookupError:
        raise InputError(
            f"{folder / WEIGHTS}: damaged, or not the weights that {DESCRIPTION} describes; "
            "copy the run again"
        ) from None
    if not has_finite_weights(network):
        raise InputError(f"{folder / WEIGHTS}: holds weights that are not finite; train the model again")
    name = "shipped" if folder == SHIPPED else folder.resolve().name
    digest = _digest(description, weights)
    licence = (folder / LICENCE).read_bytes() if (folder / LICENCE).is_file() else None
    return Model(name, digest, info, described(network.eval(), info), preprocessing, licence)


def load_volumetric_model(model: ModelName = None) -> Model:
    """`load_model`, for any use that ends in a 3D mask."""
    return giving_masks(load_model(model))


def recent_model(model: ModelName, device: torch.device) -> Model:
    """`load_volumetric_model`, shared with the last caller if the files are the same. Do not change it."""
    folder = model_folder(model)
    return _loaded_once(
        folder.absolute(), _digest(_content(folder / DESCRIPTION), _content(folder / WEIGHTS)), device
    )


@lru_cache(maxsize=1)
def _loaded_once(folder: Path, _digest: str, _device: torch.device) -> Model:
    return load_volumetric_model(folder)


def _digest(description: bytes, weights: bytes) -> str:
    return hashlib.sha256(description + weights).hexdigest()


def giving_masks(model: Model) -> Model:
    if not model.info.gives_masks:
        raise InputError(
            f"{model.name}: a {model.info.architecture} model segments MIPs, not volumes, and gives no "
            "mask; score it with configs/evaluate.yaml, or use another architecture"
        )
    return model


def described(network: Any, info: ModelInfo) -> nn.Module:
    """MONAI hands an inferer the network alone, so `ScanInferer` reads the description from there."""
    network.model_info = info
    return network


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


def _content(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(
            f"{path.parent}: no {path.name} here; give the folder of a run that has finished an epoch"
        )
    return path.read_bytes()
