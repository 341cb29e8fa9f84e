"""The report of a cohort: a page for each scan, then the table and the index."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nibabel import Nifti1Image

from angiolift import ranks
from angiolift.cohort import Cohort, Job, Outcome, find_cohort, report_outcomes
from angiolift.errors import InputError
from angiolift.files import write_table
from angiolift.io import load_mask, load_scan, save_mask
from angiolift.measure.export import save_measures
from angiolift.report.given_masks import GivenMasks
from angiolift.report.index import Entry, save_index
from angiolift.report.scan_report import ScanReport, describe_model

GIVEN_MASK = "given mask"
_OUR_INDEX = b'<meta name="generator" content="angiolift'
_SUFFIXES = {"pages": ".html", "measures": ".json", "thumbnails": ".jpg", "masks": ".nii.gz"}

Segmented = tuple[Nifti1Image, Nifti1Image, list[str]]  # scan, mask and warnings


class CohortReport:
    """Reports on the scans of `source`, with the masks in `masks` or else with new ones from `model`."""

    def __init__(
        self,
        source: Path,
        output: Path,
        *,
        model: Path | None = None,
        masks: Path | None = None,
        device: str | None = None,
        series: int | None = None,
        overwrite: bool = False,
    ) -> None:
        self.output, self.series = output, series
        self.index, self.table = output / "index.html", output / "cohort.csv"
        if not overwrite:
            self._refuse_strangers()
        scans = find_cohort(source)
        self.given = None if masks is None else GivenMasks(masks, source, scans)
        if self.given:
            scans = self.given.scans
            self.model = digest = GIVEN_MASK
        else:
            from angiolift.pipeline.segmenter import Segmenter

            self.segmenter = Segmenter(model, device=ranks.own_device(device))
            self.model, digest = describe_model(self.segmenter.model), self.segmenter.model.digest
        kinds = [kind for kind in _SUFFIXES if not (self.given and kind == "masks")]
        self.cohort = Cohort(
            source,
            output,
            recipe={"command": "report", "model": digest, "series": series},
            outputs=lambda job: [self._path(kind, job) for kind in kinds],
            inputs=self._inputs,
            scans=scans,
            overwrite=overwrite,
        )

    def run(self) -> None:
        """Raises InputError, after everything else is written, if any scan failed."""
        if outcomes := self.cohort.run(self._read, self._segment, self._write):
            self._save_overview(outcomes)
            report_outcomes(outcomes, self.index)

    def _refuse_strangers(self) -> None:
        ours = self.index.is_file() and _OUR_INDEX in self.index.read_bytes()
        for path in (self.index, self.table):
            if path.exists() and not ours:
                raise InputError(f"{path}: exists, and is not from a report; move it, or pass --overwrite")

    def _path(self, kind: str, job: Job) -> Path:
        return self.output / kind / (job.name + _SUFFIXES[kind])

    def _inputs(self, job: Job) -> list[Path]:
        return (
            [job.source, self.given[job.source]] if self.given and job.source in self.given else [job.source]
        )

    def _read(self, job: Job) -> tuple[Nifti1Image, Nifti1Image | None]:
        mask = load_mask(self.given[job.source]) if self.given else None
        return load_scan(job.source, series=self.series), mask

    def _segment(self, job: Job, images: tuple[Nifti1Image, Nifti1Image | None]) -> Segmented:
        scan, mask = images
        if mask is not None:
            return scan, mask, []
        result = self.segmenter(scan)
        return scan, result.mask, result.warnings

    def _write(self, job: Job, segmented: Segmented) -> dict[str, Any]:
        scan, mask, warnings = segmented
        report = ScanReport(job.name, scan, mask, model=self.model, warnings=warnings)
        if not self.given:
            save_mask(mask, self._path("masks", job), scan=scan, overwrite=True)
        save_measures(report.measures, self._path("measures", job))
        report.save_thumbnail(self._path("thumbnails", job))
        report.save_page(self._path("pages", job), index=self.index)
        return report.row()

    def _save_overview(self, outcomes: Sequence[Outcome]) -> None:
        entries = [
            Entry(o.job.name, o.row, self._path("pages", o.job), self._path("thumbnails", o.job), o.cause)
            for o in outcomes
        ]
        rows = [
            {
                "name": outcome.job.name,
                "status": "failed" if outcome.status == "failed" else "done",
                **{key: value for key, value in outcome.row.items() if key != "arteries"},
                "outliers": outliers,
                "cause": outcome.cause,
                "source": str(outcome.job.source),
            }
            for outcome, outliers in zip(outcomes, save_index(self.index, entries), strict=True)
        ]
        columns = max(rows, key=len)  # a failed scan has few, and must not set their order
        write_table(self.table, [dict.fromkeys(columns) | row for row in rows])
