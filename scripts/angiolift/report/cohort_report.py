"""The report of a cohort: a page for each scan, then the index and the tables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Any, NamedTuple

from nibabel import Nifti1Image

from angiolift import ranks
from angiolift.cohort import (
    Cohort,
    Job,
    Outcome,
    Product,
    find_cohort,
    first_release,
    report_outcomes,
    tables,
)
from angiolift.cohort.given_masks import GivenMasks, read_given
from angiolift.cohort.layout import MaskFiles, choose_layout
from angiolift.cohort.records import Row, fingerprint, fingerprint_bytes
from angiolift.io import Scan, image_suffix
from angiolift.measure.export import save_measures
from angiolift.pipeline.doubts import warnings_about
from angiolift.report.index import Entry, save_index
from angiolift.report.peer_note import without_peer_note
from angiolift.report.scan_report import ScanReport, describe_model

if TYPE_CHECKING:
    from angiolift.pipeline.segmenter import Segmentation, Segmenter

GIVEN_MASK = "given mask"
INDEX = "index.html"
_SUFFIXES = {"pages": ".html", "measures": ".json", "thumbnails": ".jpg"}
_TABLES = (INDEX, tables.COHORT, tables.ARTERIES)


class Masked(NamedTuple):
    scan: Scan
    mask: Nifti1Image
    warnings: list[str]
    made: Segmentation | None = None  # None for a given mask


class CohortReport:
    """Reports on the scans of `source`. `masks` is the model that makes them, or the place where they lie.

    Args:
        arteries: Whether the masks that are made hold artery values.
    """

    def __init__(
        self,
        source: Path,
        output: Path,
        masks: Segmenter | Path,
        *,
        series: int | str | None = None,
        arteries: bool = False,
        overwrite: bool = False,
    ) -> None:
        self.output, self.index = output, output / INDEX
        scans = find_cohort(source, series)
        self.masks = GivenMasks(masks, source, scans) if isinstance(masks, Path) else masks
        scans = self.masks.scans if isinstance(self.masks, GivenMasks) else scans
        self.layout = choose_layout(source, scans, output, MaskFiles(arteries=arteries), below="masks")
        product = self._product({"command": "report", "series": series, "arteries": arteries})
        self.cohort = Cohort(
            source, scans, output, product, root=self.layout.root, overwrite=overwrite, has_workers=True
        )

    def run(self) -> None:
        """Raises InputError, after everything else is written, if any scan failed."""
        with self.cohort:
            if not ranks.rank():
                self.layout.describe([*_TABLES, *_SUFFIXES])
            if outcomes := self.cohort.run(self._read, self._segment, self._write):
                listed = self.cohort.with_earlier(outcomes)
                self._save_overview(listed)
                report_outcomes(outcomes, self.index, listed=len(listed))

    def _product(self, recipe: Row) -> Product:
        pages = Product(recipe, self._paths, _TABLES, checksum=_checksum, advice=self._advice)
        if isinstance(self.masks, GivenMasks):
            recipe = recipe | {"model": GIVEN_MASK}
            made = replace(self.layout, files=MaskFiles(arteries=True))  # All that an earlier run may have.
            return replace(
                pages, recipe=recipe, given=self.masks.find, spared=lambda job: made.paths(job.name)
            )
        # Version 0.1.0 had no other threshold than 0.5, and recorded none.
        model, threshold = self.masks.model, self.masks.threshold
        return replace(
            pages,
            recipe=recipe | {"model": model.digest, "threshold": None if threshold == 0.5 else threshold},
            outputs=lambda job: [*self._paths(job), *self.layout.paths(job.name)],
            earlier_models=first_release.models_replaced_by(model.name),
        )

    def _advice(self, edited: Path) -> str:
        how = f"to report on it as it is, run again with --masks {quote(str(self.layout.folder))}"
        return how if image_suffix(edited) else ""

    def _path(self, kind: str, name: str) -> Path:
        return self.output / kind / (name + _SUFFIXES[kind])

    def _paths(self, job: Job) -> list[Path]:
        return [self._path(kind, job.name) for kind in _SUFFIXES]

    def _read(self, job: Job) -> Scan | Masked:
        if not isinstance(self.masks, GivenMasks):
            return job.source.read()
        files, scan = self.masks[job], job.source.read()
        label = read_given(files, scan)
        warnings = warnings_about(scan, label.vessels()) + self.masks.doubts(files[0], job.source)
        return Masked(replace(scan, notes=scan.notes + label.notes), label.on_grid(label.voxels), warnings)

    def _segment(self, job: Job, read: Any) -> Masked:
        if isinstance(self.masks, GivenMasks):
            return read
        from angiolift.pipeline.device import leaving_cores

        with leaving_cores(self.cohort.workers.count):
            made = self.masks(read)
        return Masked(replace(read, notes=made.notes), made.mask, made.warnings, made)

    def _write(self, job: Job, masked: Masked) -> Row:
        scan, mask, warnings, made = masked
        model, threshold = GIVEN_MASK, None
        if made and not isinstance(self.masks, GivenMasks):
            self.layout.save(job, scan, made, self.masks)
            model, threshold = describe_model(self.masks.model), self.masks.threshold
        build = partial(ScanReport, job.name, scan, mask, model=model, warnings=warnings)
        paths = {kind: self._path(kind, job.name) for kind in _SUFFIXES}
        row = self.cohort.workers.run(partial(_save_report, build, paths, self.index))
        return row | {"series": scan.series, "threshold": threshold}

    def _save_overview(self, listed: Sequence[Outcome]) -> None:
        entries = [
            Entry(
                one.name,
                one.row,
                self._path("pages", one.name),
                self._path("thumbnails", one.name),
                one.cause,
            )
            for one in listed
        ]
        tables.write_measures(self.output, listed, outliers=save_index(self.index, entries))
        if unnamed := sum(bool(one.row) and "arteries" not in one.row for one in listed):
            print(
                f"{unnamed} scans were measured before arteries were named. To add them to {tables.ARTERIES} "
                "and keep their masks, run again with --overwrite and their masks' folder as --masks."
            )


def _save_report(build: Callable[[], ScanReport], paths: dict[str, Path], index: Path) -> Row:
    report = build()
    save_measures(report.measures, paths["measures"])
    report.save_thumbnail(paths["thumbnails"])
    report.save_page(paths["pages"], index=index)
    return report.row()


def _checksum(output: Path) -> str:
    """What a page says of its cohort changes with the cohort, and is no edit."""
    is_page = output.suffix == _SUFFIXES["pages"]
    return fingerprint_bytes(without_peer_note(output.read_bytes())) if is_page else fingerprint([output])
