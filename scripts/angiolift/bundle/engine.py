"""An Ignite evaluator over a cohort, so that a config resumes and survives bad scans as the command does."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from monai.data import Dataset
from monai.engines import IterationEvents, SupervisedEvaluator

from angiolift.bundle.projections import TableFolder
from angiolift.bundle.settings import list_scans
from angiolift.bundle.values import as_flag, as_path
from angiolift.cohort.layout import MaskFiles
from angiolift.cohort.masks import MASKS, MaskFolder
from angiolift.errors import InputError
from angiolift.io import ScanSource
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
        series: int | str | None = None,
        probabilities: Any = False,
        overwrite: Any = False,
        recipe: dict[str, Any] | None = None,
        arteries: Any = False,
        format: str = "nii.gz",
    ) -> None:
        self.dataset, self.recipe, self.series = dataset, recipe or {}, series
        self.root, self.output = as_path("dataset_dir", dataset_dir), as_path("output_dir", output_dir)
        files = MaskFiles(format, as_flag("arteries", arteries), as_flag("probabilities", probabilities))
        self.masks = (MaskFolder if segmenter.model.info.gives_masks else TableFolder)(
            self.output or Path(), segmenter, files, series=series, overwrite=as_flag("overwrite", overwrite)
        )
        self.tables: Sequence[str] = (MASKS,)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Hold the output folder, for as long as the engine runs."""
        if not self.dataset.data or self.output is None:
            raise InputError(
                "give --dataset_dir, the folder of scans, and --output_dir, a folder for the results"
            )
        items = self.dataset.data = self._items_with_sources()
        self._index = {item["source"]: index for index, item in enumerate(items)}
        root = self.root or Path(os.path.commonpath([scan.path.parent for scan in self._index]))
        labels = {item["source"]: Path(item["label"]) for item in items if "label" in item}
        with self.masks.running(
            root, list(self._index), labels=labels, tables=self.tables, **self.recipe
        ) as self.cohort:
            yield

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for job, item in self.cohort.read_ahead(lambda job: self.dataset[self._index[job.source]]):
            yield {**item, "job": job}

    def _items_with_sources(self) -> list[dict[str, Any]]:
        items = self.dataset.data
        if self.series is not None and self.root and all("source" in item for item in items):
            return list_scans(self.root, self.series)
        return [{"source": ScanSource(Path(item["image"]), series=self.series), **item} for item in items]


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

    def run(self) -> None:  # type: ignore[override]
        with self.loader.running():
            super().run()

    def _iteration(self, engine: Any, batchdata: dict[str, Any]) -> dict:
        with self.loader.cohort.surviving(batchdata["job"]):
            return super()._iteration(engine, batchdata)
        return {}

    def _postprocess(self, postprocessing: Any) -> None:
        self.state.output = postprocessing({**self.state.batch, "pred": self.state.output["pred"][0]})


def _batch_of_one(item: dict[str, Any], device: Any, *_: Any, **__: Any) -> tuple[Any, None]:
    return item["image"][None].to(device), None
