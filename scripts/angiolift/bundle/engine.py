"""An Ignite evaluator over a cohort, so that a config resumes and survives bad scans as the command does."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from monai.data import Dataset
from monai.engines import IterationEvents, SupervisedEvaluator

from angiolift.bundle.overrides import as_flag, as_path
from angiolift.cohort import Cohort
from angiolift.cohort.masks import MaskFolder
from angiolift.errors import InputError
from angiolift.pipeline.segmenter import Segmenter


class CohortLoader:
    """Yields the unfinished items of `dataset`, read ahead, each with its "job". Building it writes nothing.

    Args:
        dataset_dir: Masks are named by each scan's path below it. By default, the folder that all share.
        recipe: Further settings that decide the results, so that a run with others is not taken for this one.
    """

    def __init__(
        self,
        dataset: Dataset,
        segmenter: Segmenter,
        output_dir: Any,
        dataset_dir: Any = None,
        series: int | None = None,
        probabilities: Any = False,
        overwrite: Any = False,
        recipe: dict[str, Any] | None = None,
    ) -> None:
        self.dataset, self.recipe = dataset, recipe or {}
        self.root, self.output = as_path("dataset_dir", dataset_dir), as_path("output_dir", output_dir)
        self.masks = MaskFolder(
            self.output or Path(),
            segmenter,
            series=series,
            probabilities=as_flag("probabilities", probabilities),
            overwrite=as_flag("overwrite", overwrite),
        )
        self._index = {Path(item["image"]): index for index, item in enumerate(dataset.data)}

    @cached_property
    def cohort(self) -> Cohort:
        if not self._index or self.output is None:
            raise InputError(
                "give --dataset_dir, the folder of scans, and --output_dir, a folder for the results"
            )
        root = self.root or Path(os.path.commonpath([scan.parent for scan in self._index]))

        def inputs(job: Any) -> list[Path]:
            item = self.dataset.data[self._index[job.source]]
            return [Path(item[key]) for key in ("image", "label") if key in item]

        return self.masks.cohort(root, list(self._index), inputs, **self.recipe)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for job, item in self.cohort.read_ahead(lambda job: self.dataset[self._index[job.source]]):
            yield {**item, "job": job}


class CohortEvaluator(SupervisedEvaluator):
    """MONAI's evaluator, one scan at a time, where a scan that fails does not stop the rest."""

    def __init__(
        self, device: Any, val_data_loader: CohortLoader, network: Any, postprocessing: Any, **arguments: Any
    ) -> None:
        self.loader = val_data_loader
        super().__init__(
            device, val_data_loader, network, prepare_batch=_batch_of_one, decollate=False, **arguments
        )
        self.add_event_handler(IterationEvents.FORWARD_COMPLETED, self._postprocess, postprocessing)

    def _iteration(self, engine: Any, batchdata: dict[str, Any]) -> dict:
        with self.loader.cohort.surviving(batchdata["job"]):
            return super()._iteration(engine, batchdata)
        return {}

    def _postprocess(self, postprocessing: Any) -> None:
        self.state.output = postprocessing({**self.state.batch, "pred": self.state.output["pred"][0]})


def _batch_of_one(item: dict[str, Any], device: Any, *_: Any, **__: Any) -> tuple[Any, None]:
    return item["image"][None].to(device), None
