"""A mask's measures as files, and a folder of them with its tables."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from angiolift.cohort import tables
from angiolift.cohort.find import find_cohort
from angiolift.cohort.given_masks import GivenMasks, list_masks, read_given
from angiolift.cohort.jobs import Job, name_jobs
from angiolift.cohort.outcomes import report_outcomes
from angiolift.cohort.records import Row, mask_files
from angiolift.cohort.results import Product
from angiolift.cohort.runner import Cohort
from angiolift.errors import InputError
from angiolift.io import Label, Scan, ScanSource
from angiolift.measure import Measures, export, measure


@dataclass(frozen=True)
class Geometry:
    """Which vessels the surface and centrelines show, and how."""

    arteries: list[str] | None = None
    open_ends: bool = False


def measure_to_files(
    mask: Label, scan: Scan | None, output: Path, geometry: Geometry
) -> tuple[Measures, list[str]]:
    """Write the JSON `output` and the files beside it. Returns the measures, and notes for the user."""
    measures = measure(mask, scan)
    notes = export.save_geometry(mask, measures, output, **asdict(geometry))
    export.save_measures(measures, output)
    return measures, [*mask.notes, *notes]


class MeasureFolder:
    """Measures each mask in the folder `masks`, with its scan from the folder `scans` if that is given."""

    def __init__(
        self,
        masks: Path,
        output: Path,
        geometry: Geometry,
        *,
        scans: Path | None = None,
        series: int | str | None = None,
        overwrite: bool = False,
    ) -> None:
        self.output, self.geometry, self.scans = output, geometry, scans
        self._files = _with_plain_masks(list_masks(masks))
        self._scan_of: dict[Path, ScanSource] = {}
        if scans:
            given = self._given = GivenMasks(masks, scans, find_cohort(scans, series))
            self._scan_of = {
                mask: job.source for job in name_jobs(given.scans, scans) for mask in given.find(job)
            }
        product = Product(
            {"command": "measure", "series": series, **asdict(geometry)},
            outputs=lambda job: [self._json(job), *export.files_beside(self._json(job))],
            tables=(tables.COHORT, tables.ARTERIES),
            given=self._other_inputs,
        )
        sources = [ScanSource(mask, files=tuple(mask_files(mask))) for mask in self._files]
        self.cohort = Cohort(masks, sources, output, product, overwrite=overwrite, has_workers=True)

    def run(self) -> None:
        """Raises InputError, after everything else is written, if any mask failed."""
        with self.cohort:
            if outcomes := self.cohort.run(self._read, lambda job, read: read, self._write):
                listed = self.cohort.with_earlier(outcomes)
                tables.write_measures(self.output, listed)
                report_outcomes(outcomes, self.output / tables.COHORT, listed=len(listed))

    def _json(self, job: Job) -> Path:
        return self.output / f"{job.name}.json"

    def _other_inputs(self, job: Job) -> list[Path]:
        scan = self._scan_of.get(job.source.path)
        return [*self._files[job.source.path][1:], *(scan.files if scan else ())]

    def _read(self, job: Job) -> tuple[Label, Scan | None]:
        mask = job.source.path
        if self.scans and mask not in self._scan_of:
            raise InputError(f"{mask}: no single scan of this name in {self.scans}")
        scan = self._scan_of[mask].read() if self.scans else None
        return read_given(self._files[mask], scan), scan

    def _write(self, job: Job, read: tuple[Label, Scan | None]) -> Row:
        mask, scan = read
        row, notes, arteries = self.cohort.workers.run(
            partial(_measured, mask, scan, self._json(job), self.geometry)
        )
        scan_source = self._scan_of.get(job.source.path)
        return {
            **row,
            **{
                f"spacing_{axis}_mm": round(float(mm), 4)
                for axis, mm in zip("xyz", mask.axes.spacing, strict=True)
            },
            "warnings": self._given.doubts(job.source.path, scan_source) if scan_source else [],
            "notes": notes,
            "arteries": arteries,
        }


def _measured(
    mask: Label, scan: Scan | None, output: Path, geometry: Geometry
) -> tuple[Row, list[str], list[Row]]:
    """Only what the tables need comes back from a worker: the totals, the notes, and the arteries."""
    measures, notes = measure_to_files(mask, scan, output, geometry)
    totals = {**measures.totals(), **measures.cerebral_totals(), **measures.finding_counts()}
    return totals, notes, measures.artery_rows()


def _with_plain_masks(masks: Sequence[Path]) -> dict[Path, list[Path]]:
    """For `read_given`. A BIDS derivative's plain mask goes with its named one, not into a row of its own."""
    files = {mask: [mask] for mask in masks}
    for mask in masks:
        plain = mask.with_name(
            mask.name.replace("arteries_dseg.", "vessels_mask.").replace("Arteries_dseg.", "Vessels_mask.")
        )
        if plain != mask and plain in files:
            files[mask] += files.pop(plain)
    return files
