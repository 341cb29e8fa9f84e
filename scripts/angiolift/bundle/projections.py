"""The output folder of a model that segments MIPs: tables of scores, and no masks."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from angiolift.cohort import Cohort, Outcome
from angiolift.cohort.masks import MASKS, MaskFolder
from angiolift.cohort.outcomes import report_outcomes
from angiolift.cohort.results import Product
from angiolift.files import refuse_existing, write_table
from angiolift.io import ScanSource


class TableFolder(MaskFolder):
    """With no mask to tell what is finished, every scan is scored anew, and earlier tables are refused."""

    @contextmanager
    def running(
        self,
        source: Path,
        scans: Sequence[ScanSource],
        *,
        labels: Mapping[ScanSource, Path] | None = None,
        tables: Sequence[str] = (),
        **recipe: object,
    ) -> Iterator[Cohort]:
        refuse_existing(*(self.folder / name for name in tables), overwrite=self.overwrite)
        product = Product(recipe | {"model": self.segmenter.model.digest}, lambda job: [], tables)
        with Cohort(source, scans, self.folder, product, overwrite=self.overwrite) as cohort:
            yield cohort

    def conclude(self, outcomes: Sequence[Outcome], table: str = MASKS) -> None:
        print(f"{self.segmenter.model.name} is scored on MIPs: do not compare it with figures of volumes.")
        write_table(self.folder / table, [outcome.as_row() for outcome in outcomes])
        report_outcomes(outcomes, self.folder / table, listed=len(outcomes))
