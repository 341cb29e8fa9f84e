"""The MONAI Label app. Importable only in the server's own environment."""

from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp

from angiolift import __version__
from angiolift.label.runs import Runs
from angiolift.label.tasks import FineTune, LeastCertain, Segment


class VesselApp(MONAILabelApp):
    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        self.runs = Runs(Path(app_dir) / "runs")
        super().__init__(
            app_dir, studies, conf, name="angiolift", description="MRA vessels", version=__version__
        )

    def init_infers(self) -> dict[str, Any]:
        return {self.name: Segment(self.runs)}

    def init_trainers(self) -> dict[str, Any]:
        return {self.name: FineTune(self.runs)}

    def init_strategies(self) -> dict[str, Any]:
        return {"least_certain": LeastCertain(self.runs), **super().init_strategies()}
