"""What a run is to do: the user's settings, over those of a resumed run, over the architecture's recipe."""

import json
import os
import time
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from angiolift.errors import InputError, unknown
from angiolift.files import BUNDLE_ROOT, refuse_used_folder, write_json
from angiolift.networks import complete_settings
from angiolift.pipeline.model import FORMAT, SHIPPED, load_model

PLAN = "training.json"
CHECKPOINT = "checkpoint.pt"
_BUDGET = ("max_minutes", "max_epochs")
_WHOLE_NUMBERS = ("max_epochs", "seed", "steps_per_epoch", "batch_size", "patience")
_NUMBERS = ("max_minutes", "learning_rate", "weight_decay")


@dataclass(frozen=True)
class Settings:
    """What `training.json` holds. `configs/train.yaml` explains each field."""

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


@dataclass(frozen=True)
class Plan:
    """Making a plan reads, but writes nothing: `monai.bundle.load` makes one too."""

    settings: Settings
    folder: Path
    resume: bool
    started: float = field(default_factory=time.monotonic)

    @property
    def has_checkpoint(self) -> bool:
        return self.resume and (self.folder / CHECKPOINT).exists()

    def claim_folder(self) -> None:
        """Create the run's folder, and record the settings in it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self.resume:
            (self.folder / PLAN).touch(exist_ok=False)  # Of two runs given one folder, one stops here.
        write_json(self.folder / PLAN, {"format": FORMAT, **asdict(self.settings)})


def make_plan(
    given: dict[str, Any],
    recipes: dict[str, dict[str, Any]],
    default_minutes: dict[str, float],
    output_dir: str | os.PathLike[str] | None = None,
    resume: bool | str = False,
    has_scans: bool = False,
) -> Plan:
    """Settle the settings. Those that are None in `given` are the resumed run's, or else the recipe's."""
    given = {name: _checked(name, value) for name, value in given.items() if value not in (None, "")}
    if str(resume).lower() in ("true", "1"):
        if not output_dir:
            raise InputError("--resume needs --output_dir, the folder of the run to continue")
        return Plan(_resumed(Path(output_dir), given), Path(output_dir), resume=True)
    source = "scans" if has_scans or "dataset_dir" in given else "phantoms"
    if not any(name in given for name in _BUDGET):
        given["max_minutes"] = default_minutes[source]
    settings = _from_recipe(given, recipes, source)
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{settings.architecture}-{uuid.uuid4().hex[:4]}"
    return Plan(settings, _unused(Path(output_dir or Path("runs") / name)), resume=False)


def _from_recipe(given: dict[str, Any], recipes: dict[str, dict[str, Any]], source: str) -> Settings:
    parent = load_model(given["init_from"]).info if "init_from" in given else None
    architecture = given.setdefault("architecture", parent.architecture if parent else next(iter(recipes)))
    if architecture not in recipes:
        raise unknown("architecture", str(architecture), recipes)
    if parent and parent.architecture != architecture:
        raise InputError(
            f"--init_from {given['init_from']} is a {parent.architecture} model, not {architecture}"
        )
    recipe = dict(recipes[architecture])
    for variant, applies in (("on_phantoms", source == "phantoms"), ("from_weights", parent is not None)):
        changes = recipe.pop(variant, {})
        recipe |= changes if applies else {}
    network = (
        (parent.settings if parent else {}) | recipe["network_settings"] | given.get("network_settings", {})
    )
    given["network_settings"] = complete_settings(architecture, network)
    return Settings(**recipe | given)


def _resumed(folder: Path, given: dict[str, Any]) -> Settings:
    try:
        saved = json.loads((folder / PLAN).read_bytes())
        version = saved.pop("format")
    except (OSError, ValueError, KeyError):
        raise InputError(
            f"{folder}: holds no run to resume; leave out --resume, and give a new folder"
        ) from None
    if version != FORMAT:
        raise InputError(f"{folder / PLAN}: has format {version}, and this release reads {FORMAT}")
    for name, value in given.items():
        wanted = saved[name] | value if isinstance(value, dict) else value
        if name not in _BUDGET and wanted != saved[name]:
            raise InputError(
                f"{folder}: was started with {name} {saved[name]}, not {value}; leave out --{name}"
            )
    if any(name in given for name in _BUDGET):
        saved |= {name: given.get(name) for name in _BUDGET}
    return Settings(**saved)


def _unused(folder: Path) -> Path:
    if folder.resolve().is_relative_to(SHIPPED) or folder.resolve() == BUNDLE_ROOT:
        raise InputError(f"{folder}: belongs to the bundle; give another folder for the run")
    refuse_used_folder(folder, ", or continue its run with --resume true")
    return folder


def _checked(name: str, value: Any) -> Any:
    """The value as `training.json` stores it."""
    try:
        if name in _NUMBERS or name in _WHOLE_NUMBERS:
            number = float(value)  # YAML leaves 1e-4 a string.
            least_is_zero = name in ("seed", "weight_decay")
            if (
                0 <= number < 2**32
                and (number or least_is_zero)
                and (name in _NUMBERS or number.is_integer())
            ):
                return number if name in _NUMBERS else int(number)
        elif name == "label_values":
            return [float(item) for item in (value if isinstance(value, list | tuple) else [value])]
        elif name == "patch_size":
            if len(value) == 3 and min(value) >= 1:
                return [int(size) for size in value]
        elif name == "network_settings":
            return json.loads(json.dumps(dict(value)))
        elif name == "dataset_dir" or (name == "init_from" and value != "shipped"):
            return str(Path(value).resolve())
        else:
            return value
    except (TypeError, ValueError):
        pass
    wanted = dict.fromkeys(_NUMBERS, "a positive number") | dict.fromkeys(
        _WHOLE_NUMBERS, "a positive whole number"
    )
    wanted |= {
        "label_values": "numbers",
        "patch_size": "three positive sizes",
        "network_settings": "a mapping",
    }
    raise InputError(f"--{name} must be {wanted.get(name, 'a path')}, not {value}")
