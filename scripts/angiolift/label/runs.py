"""The models that a server offers: the shipped weights, and every fine-tuning as a run of its own."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from angiolift.errors import unknown
from angiolift.io import Scan
from angiolift.pipeline.model import WEIGHTS, describe_model
from angiolift.training.history import read_history
from angiolift.training.plan import PLAN

LATEST = "latest"
SHIPPED = "shipped"
CHOICE = "model_filename"  # The name that MONAI Label's clients know from other bundles.


def option(request: dict[str, Any], name: str) -> Any:
    """A client may send a menu back whole, which means its first item."""
    value = request.get(name)
    return value[0] if isinstance(value, list) and value else value


class Runs:
    """Reads the folder anew each time, since training happens in another process."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def choices(self) -> list[str]:
        """Slicer shows a list as a menu, with its first item chosen."""
        return [LATEST, SHIPPED, *self._newest_first()]

    def chosen(self, request: dict[str, Any], scan: Scan | None = None) -> Path | None:
        """The run that a request names, or None for the shipped weights. `latest` is one fit for `scan`."""
        name = option(request, CHOICE) or LATEST
        if name == LATEST:
            finished = (run for run in self._newest_first() if not self._mark(run).exists())
            fit = (
                run for run in finished if not (scan and describe_model(self.folder / run).unfit_for(scan))
            )
            name = next(fit, SHIPPED)
        if name not in self.choices():
            raise unknown("model", str(name), self.choices())
        return None if name == SHIPPED else self.folder / name

    @contextmanager
    def new_run(self) -> Iterator[Path]:
        """A run that fails or is stopped stays on offer by name, but never becomes `latest`."""
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        self.folder.mkdir(exist_ok=True)
        self._mark(name).touch()
        yield self.folder / name
        self._mark(name).unlink()

    def progress(self) -> dict[str, float]:
        """Of the newest run, under the names that Slicer's progress and accuracy bars read."""
        for name in self._newest_first(PLAN)[:1]:
            with suppress(FileNotFoundError, ValueError):  # Before its first epoch.
                total = json.loads((self.folder / name / PLAN).read_bytes())["max_epochs"]
                rows = read_history(self.folder / name)
                best = max(row.get("val_dice", 0) for row in rows)
                return {"epoch": len(rows), "total_epochs": total or len(rows), "best_metric": best}
        return {"epoch": 0, "total_epochs": 1, "best_metric": 0}

    def _newest_first(self, file: str = WEIGHTS) -> list[str]:
        files = sorted(self.folder.glob(f"*/{file}"), key=lambda path: path.stat().st_mtime, reverse=True)
        return [path.parent.name for path in files]

    def _mark(self, name: str) -> Path:
        return self.folder / f"{name}.unfinished"
