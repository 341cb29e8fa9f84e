"""What a run is to do: the user's settings, over those of a resumed run, over the architecture's recipe."""

import os
import time
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from angiolift.datasets import SPLIT, Split
from angiolift.errors import InputError
from angiolift.files import BUNDLE_ROOT, refuse_used_folder
from angiolift.networks import complete_settings
from angiolift.pipeline.description import ModelInfo, format_1_steps, steps_for
from angiolift.pipeline.model import LICENCE, SHIPPED, Model, load_model, model_folder
from angiolift.pipeline.preprocessing import Described, Preprocessing
from angiolift.training.settings import Settings, checked, load_settings

PLAN = "training.json"
CHECKPOINT = "checkpoint.pt"
_BUDGET = ("max_minutes", "max_epochs")
_OTHER_NETWORKS = "monai"  # The recipe of any network that has none of its own.


@dataclass(frozen=True)
class Swaps:
    """What an overlay has made of the config.

    Args:
        network: The architecture and the settings of a `network_def` of the user's.
        steps: The preprocessing as it is now listed, less the reader.
        usual_steps: The same, without the overlay.
        overlay: Every other id that differs, with its value.
    """

    network: tuple[str, dict[str, Any]] | None = None
    steps: list[Described] = field(default_factory=format_1_steps)
    usual_steps: list[Described] = field(default_factory=format_1_steps)
    overlay: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """Making a plan reads, but writes nothing: `monai.bundle.load` makes one too."""

    settings: Settings
    folder: Path
    resume: bool
    has_scans: bool
    parent: Model | None  # Whose weights the run starts from, unless it has a checkpoint.
    started: float = field(default_factory=time.monotonic)

    @property
    def has_checkpoint(self) -> bool:
        return self.resume and (self.folder / CHECKPOINT).exists()

    @property
    def phantom_share(self) -> float:
        return self.settings.phantom_share if self.has_scans else 1.0

    def build_preprocessing(self) -> Preprocessing:
        settings = self.settings
        return Preprocessing(
            steps_for(settings.architecture, settings.network_settings, settings.preprocessing)
        )

    def describe(self, spacing_mm: list[list[float]], mra_only: bool, modalities: list[str]) -> ModelInfo:
        """The run's model, once it has learnt from such scans."""
        own = self.settings
        return ModelInfo(
            own.architecture,
            own.network_settings,
            spacing_mm,
            mra_only,
            modalities,
            preprocessing=own.preprocessing,
            window=own.window,
            joins_pieces=own.joins_pieces,
            allows_bfloat16=own.allows_bfloat16,
        )

    def claim_folder(self, split: Split | None) -> None:
        """Create the run's folder, and record its scans and then its settings, which make it a run."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self.resume:
            (self.folder / PLAN).touch(exist_ok=False)  # Of two runs given one folder, one stops here.
        if self.parent and self.parent.licence:  # It covers what is made from those weights too.
            (self.folder / LICENCE).write_bytes(self.parent.licence)
        if split is not None:
            split.save(self.folder / SPLIT)
        self.settings.save(self.folder / PLAN)


def make_plan(
    given: dict[str, Any],
    recipes: dict[str, dict[str, Any]],
    default_minutes: dict[str, float],
    output_dir: str | os.PathLike[str] | None = None,
    resume: bool | str = False,
    has_scans: bool = False,
    swaps: Swaps | None = None,
    bundle_root: Path = BUNDLE_ROOT,
) -> Plan:
    """Settle the settings. Those that are None in `given` are the resumed run's, or else the recipe's."""
    given = {name: checked(name, value) for name, value in given.items() if value not in (None, "")}
    swaps = swaps or Swaps()
    if swaps.network:
        if clash := given.keys() & {"architecture", "network_settings"}:
            raise InputError(
                f"--{clash.pop()} and the overlay's network_def both choose the network; give one"
            )
        given["architecture"], given["network_settings"] = swaps.network

    if folder := resumed_folder(output_dir, resume):
        settings = _resumed(folder, given, swaps)
        start = None if (folder / CHECKPOINT).exists() else settings.init_from
        return Plan(settings, folder, True, has_scans, _parent(start, bundle_root))
    if not given.keys() & _BUDGET:
        given["max_minutes"] = default_minutes["scans" if has_scans else "phantoms"]
    parent = _parent(given.get("init_from"), bundle_root)
    settings = _from_recipe(given, recipes, swaps, parent.info if parent else None, has_scans)
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{settings.architecture}-{uuid.uuid4().hex[:4]}"
    return Plan(settings, _unused(Path(output_dir or Path("runs") / name)), False, has_scans, parent)


def resumed_folder(output_dir: str | os.PathLike[str] | None, resume: bool | str) -> Path | None:
    if str(resume).lower() not in ("true", "1"):
        return None
    if not output_dir:
        raise InputError("--resume needs --output_dir, the folder of the run to continue")
    return Path(output_dir)


def _parent(init_from: str | None, bundle_root: Path) -> Model | None:
    return None if init_from is None else load_model(model_folder(init_from, bundle_root))


def _from_recipe(
    given: dict[str, Any], recipes: dict[str, Any], swaps: Swaps, parent: ModelInfo | None, has_scans: bool
) -> Settings:
    architecture = given.setdefault("architecture", parent.architecture if parent else next(iter(recipes)))
    network = complete_settings(architecture, given.get("network_settings", {}))
    if parent and parent.architecture != architecture:
        raise InputError(
            f"--init_from {given['init_from']} is a {parent.architecture} model, not {architecture}"
        )
    recipe = dict(recipes.get(architecture) or recipes[_OTHER_NETWORKS])
    for variant, applies in (("on_phantoms", not has_scans), ("from_weights", parent is not None)):
        changes = recipe.pop(variant, {})
        recipe |= changes if applies else {}
    tuning = recipe.pop("tuning_settings", {})
    if parent:
        recipe |= {
            "network_settings": parent.settings | (tuning if has_scans else {}),
            "patch_size": parent.window or recipe["patch_size"],
            "joins_pieces": parent.joins_pieces,
            "allows_bfloat16": parent.allows_bfloat16,
        }
    if not swaps.network:
        network |= recipe["network_settings"] | given.get("network_settings", {})
    steps = _steps(swaps, parent, given.pop("normalisation", None), recipe.pop("normalisation", "tissue"))
    settled: dict[str, Any] = {"network_settings": network, "preprocessing": steps, "overlay": swaps.overlay}
    return Settings(**recipe | given | settled)


def _steps(swaps: Swaps, parent: ModelInfo | None, method: str | None, usual_method: str) -> list[Described]:
    """Weights suit the preprocessing that they were trained with, so an overlay only adds to a parent's."""
    steps, count = swaps.steps, len(swaps.usual_steps)
    if steps[:count] != swaps.usual_steps:
        if method:
            raise InputError(
                "the overlay lists its own preprocessing; set the method there, not by --normalisation"
            )
    elif parent:
        steps = parent.preprocessing + [step for step in steps[count:] if step not in parent.preprocessing]
    return [
        step | {"method": method or step["method"] or usual_method} if _has_method(step) else step
        for step in steps
    ]


def _has_method(step: Described) -> bool:
    return step["_target_"] == "MeasureLevelsd" and "method" in step


def _resumed(folder: Path, given: dict[str, Any], swaps: Swaps) -> Settings:
    saved = load_settings(folder / PLAN)
    if saved.overlay is None:  # It may have had any overlay but one on the preprocessing.
        unchecked = {name: value for name, value in swaps.overlay.items() if "preprocessing" not in name}
        saved = replace(saved, overlay=unchecked)
    before = saved.overlay or {}
    if differing := sorted(
        name for name in before | swaps.overlay if before.get(name) != swaps.overlay.get(name)
    ):
        advice = "give the overlay that it was started with" if before else "leave out the overlay"
        raise InputError(f"{folder}: was started with another {', '.join(differing)}; {advice}")
    methods = (step["method"] for step in saved.preprocessing if _has_method(step))
    started: dict[str, Any] = vars(saved) | {"normalisation": next(methods, None)}
    for name, value in given.items():
        wanted = started[name] | value if isinstance(value, dict) else value
        if name not in _BUDGET and wanted != started[name]:
            raise InputError(
                f"{folder}: was started with {name} {started[name]}, not {value}; leave out --{name}"
            )
    budget: dict[str, Any] = {name: given.get(name) for name in _BUDGET}
    return replace(saved, **budget) if given.keys() & _BUDGET else saved


def _unused(folder: Path) -> Path:
    if folder.resolve().is_relative_to(SHIPPED) or folder.resolve() == BUNDLE_ROOT:
        raise InputError(f"{folder}: belongs to the bundle; give another folder for the run")
    refuse_used_folder(folder, ", or continue its run with --resume true")
    return folder
