"""The settings of a run, as its `training.json` holds them."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from angiolift.errors import InputError
from angiolift.files import write_json
from angiolift.networks import ARCHITECTURES
from angiolift.pipeline.description import FORMAT, format_1_steps
from angiolift.pipeline.levels import METHODS
from angiolift.pipeline.preprocessing import Described

_LARGEST = 2**32


@dataclass(frozen=True)
class Settings:
    """`configs/train.yaml` explains the fields. `overlay` is what else differed from that file, by id."""

    architecture: str
    network_settings: dict[str, Any]
    learning_rate: float
    weight_decay: float
    patch_size: list[int] | None
    batch_size: int
    steps_per_epoch: int
    monitor: str
    patience: int
    seed: int = 0
    dataset_dir: str | None = None
    label_values: list[float] | None = None
    init_from: str | None = None
    max_minutes: float | None = None
    max_epochs: int | None = None
    phantom_share: float = 0.0
    tissue_scan: str | None = None
    joins_pieces: bool = False
    allows_bfloat16: bool = False
    preprocessing: list[Described] = field(default_factory=format_1_steps)
    overlay: dict[str, Any] | None = None  # Format 1 did not record it.

    @property
    def window(self) -> list[int] | None:
        """MONAI's networks do not take every size, so they only ever see that of a patch."""
        return None if self.architecture in ARCHITECTURES else self.patch_size

    def save(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, **asdict(self)})


def load_settings(path: Path) -> Settings:
    try:
        saved = json.loads(path.read_bytes())
        if (version := saved.pop("format")) in range(1, FORMAT + 1):
            return Settings(**saved)
    except OSError, ValueError, KeyError, TypeError:
        raise InputError(
            f"{path.parent}: holds no run to resume; leave out --resume, and give a new folder"
        ) from None
    raise InputError(f"{path}: has format {version}, and this release reads up to {FORMAT}")


def checked(name: str, value: Any) -> Any:
    """A value that the user gave, as `training.json` stores it."""
    convert, wanted = _KINDS[name]
    try:
        return convert(value)
    except TypeError, ValueError:
        raise InputError(f"--{name} must be {wanted}, not {value}") from None


def _require(is_right: Any, value: Any) -> Any:
    if not is_right:
        raise ValueError(value)
    return value


def _from_zero(value: Any) -> float:
    return _require(0 <= float(value) < _LARGEST, float(value))  # YAML leaves 1e-4 a string.


def _positive(value: Any) -> float:
    return _require(_from_zero(value), float(value))


def _whole(number: float) -> int:
    return _require(number.is_integer(), int(number))


def _numbers(value: Any) -> list[float]:
    return [float(item) for item in (value if isinstance(value, list | tuple) else [value])]


def _flag(value: Any) -> bool:
    return bool(["false", "true"].index(str(value).lower()))


def _path(value: Any) -> str:
    return str(Path(value).resolve())


_KINDS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("max_minutes", "learning_rate"), (_positive, "a positive number")),
    **dict.fromkeys(
        ("max_epochs", "steps_per_epoch", "batch_size", "patience"),
        (lambda value: _whole(_positive(value)), "a positive whole number"),
    ),
    "seed": (lambda value: _whole(_from_zero(value)), "a whole number, from 0"),
    "weight_decay": (_from_zero, "a number, from 0"),
    "phantom_share": (lambda value: _require(_from_zero(value) < 1, float(value)), "from 0 to below 1"),
    "label_values": (_numbers, "numbers"),
    "patch_size": (
        lambda sizes: _require(len(sizes) == 3 and min(sizes) >= 1, [int(size) for size in sizes]),
        "three positive sizes",
    ),
    "network_settings": (lambda value: json.loads(json.dumps(dict(value))), "a mapping"),
    "normalisation": (lambda value: _require(value in METHODS, value), " or ".join(METHODS)),
    "architecture": (str, "a name"),
    **dict.fromkeys(("joins_pieces", "allows_bfloat16"), (_flag, "true or false")),
    **dict.fromkeys(("dataset_dir", "tissue_scan"), (_path, "a path")),
    "init_from": (lambda value: value if value == "shipped" else _path(value), "a path"),
}
