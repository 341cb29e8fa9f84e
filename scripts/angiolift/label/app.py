"""The MONAI Label app. Importable only in the server's own environment."""

import logging
from pathlib import Path
from typing import Any

from monailabel.interfaces.app import MONAILabelApp

from angiolift import __version__
from angiolift.errors import unknown
from angiolift.label.refusals import refusals_as_http
from angiolift.label.runs import Runs
from angiolift.label.studies import FINAL, Studies
from angiolift.label.tasks import FineTune, LeastCertain, NameArteries, Request, Segment


class VesselApp(MONAILabelApp):
    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        self.runs = Runs(Path(app_dir) / "runs")
        logging.getLogger("monailabel.datastore.local").setLevel(logging.WARNING)  # A line for each request.
        super().__init__(
            app_dir, studies, conf, name="angiolift", description="MRA vessels", version=__version__
        )

    def init_datastore(self) -> Studies:
        return Studies(self.studies)

    def init_infers(self) -> dict[str, Any]:
        return {self.name: Segment(self.runs), "arteries": NameArteries(self.runs)}

    def init_trainers(self) -> dict[str, Any]:
        return {self.name: FineTune(self.runs)}

    def init_strategies(self) -> dict[str, Any]:
        return {"least_certain": LeastCertain(self.runs), **super().init_strategies()}

    def infer(self, request: Request, datastore: Studies | None = None) -> Request:
        """MONAI Label's own takes a scan's name for a path, if its working folder has anything so named."""
        studies, name = datastore or self.datastore(), str(request["image"])
        is_study = not Path(name).is_absolute()  # Else it is a file that came with the request, or DICOM.
        with refusals_as_http():
            if request["model"] not in self._infers:
                raise unknown("model", str(request["model"]), self._infers)
            image = studies.scan(name) if is_study else Path(name)
            submitted = studies.get_label_uri(name, FINAL) if is_study else ""
            file, said = self._infers[request["model"]](request | {"image": image, "submitted": submitted})
        label, tag = file, request.get("label_tag", "original")
        if is_study and request.get("save_label"):
            label = studies.save_label(name, file, tag, {"model": request["model"], "params": said})
        return {"label": label, "tag": tag, "file": file, "params": said}

    def check_training(self, model: str, request: Request) -> None:
        """Slicer shows why a training could not start, but not why one failed."""
        with refusals_as_http():
            if model not in self._trainers:
                raise unknown("model to train", model, self._trainers)
            self.datastore().refresh()
            self._trainers[model].check(request, self.datastore())
