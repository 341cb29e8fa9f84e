"""What evaluate.yaml runs for a model that segments MIPs: it writes the two tables, and no masks."""

from pathlib import Path
from typing import Any

from angiolift import ranks
from angiolift.bundle.overrides import as_flag, as_number, as_path
from angiolift.bundle.values import as_label_values
from angiolift.datasets import Case, load_case
from angiolift.errors import InputError
from angiolift.evaluation.projections import segment_projections
from angiolift.evaluation.summary import METRICS, SUMMARY, summarise
from angiolift.files import refuse_existing, write_table
from angiolift.io import scan_name
from angiolift.pipeline.device import choose_device
from angiolift.pipeline.model import load_model
from angiolift.pipeline.segmenter import checked_threshold


class ProjectionEvaluator:
    def __init__(
        self,
        data: list[dict[str, Path]],
        model: Any,
        output_dir: Any,
        device: Any,
        threshold: Any,
        label_values: Any,
        overwrite: Any,
    ) -> None:
        self.cases = [Case(scan_name(item["image"]), item["image"], item["label"]) for item in data]
        self.model, self.output = load_model(model), as_path("output_dir", output_dir)
        self.device = choose_device(ranks.own_device(device and str(device)))
        given = as_number("threshold", threshold)
        self.threshold = 0.5 if given is None else checked_threshold(given)
        self.label_values, self.overwrite = as_label_values(label_values), as_flag("overwrite", overwrite)

    def run(self) -> None:
        if not self.cases or self.output is None:
            raise InputError("give --dataset_dir, the labelled set, and --output_dir, for the tables")
        refuse_existing(self.output / METRICS, self.output / SUMMARY, overwrite=self.overwrite)
        rows = ranks.gather([self._row(case) for case in ranks.own_share(self.cases)])
        if not ranks.rank():
            print(f"{self.model.name} is scored on MIPs: do not compare its figures with those of volumes.")
            summarise(rows, self.output)
            write_table(self.output / METRICS, sorted(rows, key=lambda row: row["source"]))

    def _row(self, case: Case) -> dict[str, Any]:
        found = segment_projections(self.model, *load_case(case, label_values=self.label_values), self.device)
        named = {"name": case.name, "source": str(case.image), "scored_on": "projections"}
        return named | found.score(self.threshold)
