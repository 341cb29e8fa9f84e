"""The config that is being run, as its user wrote it."""

import inspect
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser, ConfigWorkflow

from angiolift.files import BUNDLE_ROOT
from angiolift.pipeline.description import DESCRIPTION
from angiolift.pipeline.model import model_folder

CONFIGS = BUNDLE_ROOT / "configs"
# Read by MONAI itself, or set by its `--tracking`, so that nothing in a config need refer to them.
MONAI_IDS = {"_meta_", "imports", "initialize", "finalize", "save_execute_config", "is_not_rank0"}
MONAI_IDS |= {"tracking_uri", "experiment_name", "run_name"}


@dataclass(frozen=True)
class RunningConfig:
    """A parser with all overlays and overrides, and the folder of the config that they were laid over."""

    parser: ConfigParser
    folder: Path = CONFIGS
    run_id: str = "run"

    @property
    def bundle_root(self) -> Path:
        """A downloaded bundle may hold other weights than an installed angiolift."""
        root = self.folder.resolve().parent
        return root if (model_folder(None, root) / DESCRIPTION).is_file() else BUNDLE_ROOT

    def declared(self, name: str) -> dict[str, Any]:
        """The config `name` without overlays, in the form that parsing gives."""
        path = self.folder / name if (self.folder / name).is_file() else CONFIGS / name
        parser = ConfigParser(ConfigParser.load_config_file(path))
        parser.resolve_macro_and_relative_ids()
        return parser.get()

    def changes(self, name: str) -> dict[str, Any]:
        """The least overlay that makes the config `name` into this one."""
        given = {key: value for key, value in self.parser.get().items() if key not in MONAI_IDS}
        declared = {key: value for key, value in self.declared(name).items() if key not in MONAI_IDS}
        return dict(_differences(given, declared, ""))


def running_config() -> RunningConfig:
    """For a component of a config to call.

    MONAI hands a component only finished objects, and a model must record how they were made. There is no
    other way to the parser than through the calls that led here.
    """
    callers = [frame.f_locals.get("self") for frame, _ in traceback.walk_stack(inspect.currentframe())]
    parser = next((caller for caller in callers if isinstance(caller, ConfigParser)), None)
    if parser is None:
        raise RuntimeError("this runs only as a component of a MONAI config")
    for caller in callers:
        if isinstance(caller, ConfigWorkflow) and caller.parser is parser:
            return RunningConfig(parser, caller.config_root_path, caller.run_id)
    return RunningConfig(parser)


def root_of(bundle_root: Any) -> Path:
    """Where the shipped models lie, given a config's `bundle_root`."""
    return Path(bundle_root).resolve() if bundle_root else running_config().bundle_root


def _differences(given: Any, declared: Any, name: str) -> Iterator[tuple[str, Any]]:
    below = f"{name}#" if name else ""
    if isinstance(given, dict) and isinstance(declared, dict) and given.keys() >= declared.keys():
        for key, value in given.items():
            yield from _differences(value, declared.get(key, ...), below + key)
    elif isinstance(given, list) and isinstance(declared, list) and len(given) >= len(declared):
        for index, pair in enumerate(zip(given, declared, strict=False)):
            yield from _differences(*pair, f"{below}{index}")
        if added := given[len(declared) :]:
            yield f"+{name}", added
    elif given != declared:
        yield name, given
