"""The MONAI Label app. Importable only in the server's own environment."""

from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp

from angiolift import __version__
from angiolift.datasets import Case, load_case
from angiolift.label.runs import Runs
from angiolift.label.tasks import FineTune, LeastCertain, Segment, refusals_as_http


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

    def on_save_label(self, image_id: str, label_id: str) -> None:
        """Say at once if a label cannot be learnt from: Slicer does not show why a training failed."""
        if label := self.datastore().get_label_uri(label_id, "final"):
            with refusals_as_http():
                load_case(Case(image_id, Path(self.datastore().get_image_uri(image_id)), Path(label)))
