"""Ignite handlers for a `CohortEvaluator`. They write while the next scan is being segmented."""

from functools import partial
from typing import Any

import numpy as np
from ignite.engine import Events
from monai.engines import IterationEvents

from angiolift.bundle.engine import CohortEvaluator
from angiolift.cohort import Outcome
from angiolift.cohort.masks import MASKS, MaskFolder
from angiolift.cohort.records import Row
from angiolift.evaluation.metrics import score
from angiolift.evaluation.projections import Projections
from angiolift.evaluation.summary import METRICS, SUMMARY, summarise
from angiolift.io import voxels
from angiolift.pipeline.segmenter import Segmentation


class MaskWriter:
    """Writes "pred" as a uint8 mask on its scan's own grid, and at the end the table of all scans."""

    tables: tuple[str, ...] = (MASKS,)

    def attach(self, engine: CohortEvaluator) -> None:
        engine.loader.tables = self.tables
        # Unlike ITERATION_COMPLETED, this event is not reached by a scan that failed.
        engine.add_event_handler(IterationEvents.MODEL_COMPLETED, self._submit)
        engine.add_event_handler(
            Events.COMPLETED, lambda: self.conclude(engine, engine.loader.cohort.finish())
        )

    def write(self, masks: MaskFolder, item: dict[str, Any]) -> Row:
        mask = item["scan"].on_grid(item["pred"][0].cpu().numpy().astype(np.uint8, copy=False))
        return masks.write(
            item["job"],
            item["scan"],
            Segmentation(mask, item["probabilities"], item["warnings"], item["notes"]),
        )

    def conclude(self, engine: CohortEvaluator, outcomes: list[Outcome]) -> None:
        engine.loader.masks.conclude(outcomes)

    def _submit(self, engine: CohortEvaluator) -> None:
        item = engine.state.output
        engine.loader.cohort.write_behind(item["job"], partial(self.write, engine.loader.masks, item))


class ScoreWriter(MaskWriter):
    """Also scores each mask against "label". The means end in `engine.state.metrics`."""

    tables = (METRICS, SUMMARY)

    def write(self, masks: MaskFolder, item: dict[str, Any]) -> Row:
        mask, label = (item[key][0].cpu().numpy().astype(bool, copy=False) for key in ("pred", "label"))
        figures = score(mask, label, item["scan"].affine, voxels(item["probabilities"]))
        return figures | super().write(masks, item)

    def conclude(self, engine: CohortEvaluator, outcomes: list[Outcome]) -> None:
        if outcomes:
            masks = engine.loader.masks
            engine.state.metrics |= summarise([outcome.row for outcome in outcomes], masks.folder)
            masks.conclude(outcomes, METRICS)


class ProjectionScoreWriter(ScoreWriter):
    """Scores the logits in "pred" against the MIPs of the label, and writes no mask."""

    def write(self, masks: MaskFolder, item: dict[str, Any]) -> Row:
        found = Projections.of(item["image"], item["label"], item["pred"])
        return {"scored_on": "projections"} | found.score(masks.segmenter.threshold)
