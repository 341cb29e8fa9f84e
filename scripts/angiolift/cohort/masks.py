"""A folder of masks, as the command and the configs both write it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from angiolift import __version__, ranks
from angiolift.cohort import first_release
from angiolift.cohort.find import find_cohort
from angiolift.cohort.jobs import Job
from angiolift.cohort.layout import MaskFiles, choose_layout
from angiolift.cohort.outcomes import Outcome, report_outcomes
from angiolift.cohort.records import Row
from angiolift.cohort.results import Product
from angiolift.cohort.runner import Cohort
from angiolift.files import write_table
from angiolift.io import Scan, ScanSource, check_output
from angiolift.pipeline.segmenter import Segmentation, Segmenter

MASKS = "masks.csv"


class MaskFolder:
    """The `files` of each scan, and `masks.csv`."""

    def __init__(
        self,
        folder: Path,
        segmenter: Segmenter,
        files: MaskFiles,
        *,
        series: int | str | None = None,
        overwrite: bool = False,
    ) -> None:
        self.folder, self.segmenter, self.files = folder, segmenter, files
        self.series, self.overwrite = series, overwrite

    def segment(self, source: Path) -> None:
        """Segment every scan of `source`. Raises InputError, at the end, if any failed."""

        def compute(job: Job, scan: Scan) -> tuple[Scan, Segmentation]:
            check_output(self._layout.paths(job.name)[0], scan=scan, overwrite=True)  # Only DICOM has a SEG.
            return scan, self.segmenter(scan, probabilities=self.files.probabilities)

        with self.running(source, find_cohort(source, self.series)) as cohort:
            self.conclude(
                cohort.run(lambda job: job.source.read(), compute, lambda job, made: self.write(job, *made))
            )

    @contextmanager
    def running(
        self,
        source: Path,
        scans: Sequence[ScanSource],
        *,
        labels: Mapping[ScanSource, Path] | None = None,
        tables: Sequence[str] = (MASKS,),
        **recipe: object,
    ) -> Iterator[Cohort]:
        """Hold the folder for one run. `recipe` is whatever else decides its results."""
        model, labels = self.segmenter.model, labels or {}
        self._layout = choose_layout(source, scans, self.folder, self.files)
        recipe |= {"model": model.digest, "threshold": self.segmenter.threshold}
        product = Product(
            recipe | {"series": self.series, "arteries": self.files.arteries},
            outputs=lambda job: self._layout.paths(job.name),
            tables=tables,
            given=lambda job: [labels[job.source]] if job.source in labels else [],
            # Scores must be those of the weights at hand.
            earlier_models=() if labels else first_release.models_replaced_by(model.name),
        )
        root = self._layout.root
        with Cohort(source, scans, self.folder, product, root=root, overwrite=self.overwrite) as self._cohort:
            if not ranks.rank():
                self._layout.describe(tables)
            yield self._cohort

    def write(self, job: Job, scan: Scan, result: Segmentation) -> Row:
        model = self.segmenter.model
        self._layout.save(job, scan, result, self.segmenter)
        return {
            "mask": self._mask_of(job.name),
            "series": scan.series,
            "warnings": result.warnings,
            "notes": result.notes,
            "model": model.name,
            "model_sha256": model.digest,
            "version": __version__,
            "threshold": self.segmenter.threshold,
        }

    def conclude(self, outcomes: Sequence[Outcome], table: str = MASKS) -> None:
        """A table of scores lists only the scans that its summary is of."""
        if not outcomes:  # Rank 0 alone has them.
            return
        # An earlier run's row may name its mask in another format.
        outcomes = [
            o if o.cause else replace(o, row=o.row | {"mask": self._mask_of(o.name)}) for o in outcomes
        ]
        listed = self._cohort.with_earlier(outcomes) if table == MASKS else outcomes
        write_table(self.folder / table, [outcome.as_row() for outcome in listed])
        report_outcomes(outcomes, self.folder / table, listed=len(listed))

    def _mask_of(self, name: str) -> str:
        return self._layout.paths(name)[0].relative_to(self.folder).as_posix()
