"""A folder of masks, as the command and the configs both write it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from nibabel import Nifti1Image

from angiolift import __version__
from angiolift.cohort.jobs import Job, probabilities_path
from angiolift.cohort.records import RECORDS_FOLDER
from angiolift.cohort.runner import Cohort, Outcome, Row, report_outcomes
from angiolift.files import refuse_existing, write_table
from angiolift.io import load_scan, save_mask
from angiolift.pipeline.segmenter import Segmentation, Segmenter

MASKS = "masks.csv"


class MaskFolder:
    """`NAME.nii.gz` for each scan, with `NAME_probabilities.nii.gz` if asked for, and `masks.csv`."""

    def __init__(
        self,
        folder: Path,
        segmenter: Segmenter,
        *,
        series: int | None = None,
        probabilities: bool = False,
        overwrite: bool = False,
    ) -> None:
        self.folder, self.segmenter = folder, segmenter
        self.series, self.probabilities, self.overwrite = series, probabilities, overwrite

    def segment(self, source: Path) -> None:
        """Segment every scan of `source`. Raises InputError, at the end, if any failed."""
        self.check_tables(MASKS)
        outcomes = self.cohort(source).run(
            read=lambda job: load_scan(job.source, series=self.series),
            compute=lambda job, scan: (scan, self.segmenter(scan, probabilities=self.probabilities)),
            write=lambda job, result: self.write(job, *result),
        )
        self.conclude(outcomes)

    def cohort(
        self,
        source: Path,
        scans: Sequence[Path] | None = None,
        inputs: Callable[[Job], Sequence[Path]] = lambda job: [job.source],
        **recipe: object,
    ) -> Cohort:
        recipe |= {"model": self.segmenter.model.digest, "threshold": self.segmenter.threshold}
        return Cohort(
            source,
            self.folder,
            recipe=recipe | {"series": self.series},
            outputs=self._outputs,
            inputs=inputs,
            scans=scans,
            overwrite=self.overwrite,
        )

    def write(self, job: Job, scan: Nifti1Image, result: Segmentation) -> Row:
        paths = self._outputs(job)
        # The cohort has already refused to replace anything that it should not.
        save_segmentation(result, paths, scan, overwrite=True)
        return {
            "mask": paths[0].relative_to(self.folder).as_posix(),
            "warnings": result.warnings,
            "notes": result.notes,
            "model": self.segmenter.model.name,
            "model_sha256": self.segmenter.model.digest,
            "version": __version__,
            "threshold": self.segmenter.threshold,
        }

    def check_tables(self, *names: str) -> None:
        """Each run writes its tables anew, so those in a folder that no run has used are someone else's."""
        is_ours = (self.folder / RECORDS_FOLDER).is_dir()
        refuse_existing(*(self.folder / name for name in names), overwrite=self.overwrite or is_ours)

    def conclude(self, outcomes: Sequence[Outcome], table: str = MASKS) -> None:
        if outcomes:  # Rank 0 alone has them.
            (self.folder / RECORDS_FOLDER).mkdir(parents=True, exist_ok=True)
            write_table(self.folder / table, [outcome.as_row() for outcome in outcomes])
            report_outcomes(outcomes, self.folder / table)

    def _outputs(self, job: Job) -> list[Path]:
        return output_paths(self.folder / f"{job.name}.nii.gz", probabilities=self.probabilities)


def output_paths(mask: Path, *, probabilities: bool) -> list[Path]:
    return [mask, probabilities_path(mask)] if probabilities else [mask]


def save_segmentation(
    result: Segmentation, paths: Sequence[Path], scan: Nifti1Image, *, overwrite: bool
) -> None:
    for image, path in zip((result.mask, result.probabilities), paths, strict=False):
        assert image is not None
        save_mask(image, path, scan=scan, overwrite=overwrite)
