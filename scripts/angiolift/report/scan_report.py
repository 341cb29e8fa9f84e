"""Everything that is reported of one scan: its row in the cohort's table, its page and its pictures."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nibabel import Nifti1Image
from PIL import Image

from angiolift.io import VIEW_AXES, Label, Scan, read_label, read_scan
from angiolift.measure import measure
from angiolift.measure.measures import EMPTY
from angiolift.report.cloud import Cloud
from angiolift.report.html import link, save_html
from angiolift.report.interior import Interior
from angiolift.report.pictures import data_url, save_picture, sheet
from angiolift.report.scan_page import ScanPage
from angiolift.report.scene import Scene

if TYPE_CHECKING:
    from angiolift.pipeline.model import Model


def describe_model(model: Model) -> str:
    """Its name, and enough of its digest to tell two trainings apart."""
    return f"{model.name} ({model.digest[:12]})"


class ScanReport:
    """Measures the mask when it is built.

    Args:
        model: What made the mask, in a few words.
        warnings: Doubts about the scan or the mask.
    """

    def __init__(
        self,
        name: str,
        scan: Scan | Nifti1Image,
        mask: Label | Nifti1Image,
        *,
        model: str,
        warnings: Sequence[str] = (),
    ) -> None:
        scan = read_scan(scan)
        self.name, self.model, self.notes = name, model, scan.notes
        self.measures = measure(read_label(mask, scan), scan)
        self.warnings = list(warnings) or ([] if self.measures.volume_mm3 else [EMPTY])
        self._scene = Scene.of(scan, self.measures.named_voxels)
        self._interior = Interior(self._scene)
        self._cloud = Cloud.of(self._scene, self._interior)

    def row(self) -> dict[str, Any]:
        """Measures, then what confounds them. x, y and z are the axes nearest to R, A and S."""
        grid = {"spacing": self._scene.spacing, "field_of_view": self._scene.size_mm}
        return {
            **self._totals,
            **self.measures.finding_counts(),
            **{
                f"{name}_{axis}_mm": round(float(size), 4)
                for name, sizes in grid.items()
                for axis, size in zip("xyz", sizes, strict=True)
            },
            "model": self.model,
            "warnings": self.warnings,
            "notes": self.notes,
            "arteries": self.measures.artery_rows(),
        }

    def save_thumbnail(self, path: Path) -> None:
        save_picture(self._whole_mask.reduce(2), path)

    def save_picture(self, path: Path) -> None:
        save_picture(sheet(self._scene, self._cloud, list(VIEW_AXES), side=560), path)

    def save_page(self, path: Path, *, index: Path | None = None) -> None:
        save_html(
            "scan/page.html",
            path,
            name=self.name,
            row=self.row(),
            index=index and {"there": link(index, on=path), "back": link(path, on=index)},
            whole_mask=data_url(self._whole_mask),
            **ScanPage(self.measures, self._scene, self._interior, self._cloud).values(),
        )

    @cached_property
    def _totals(self) -> dict[str, float | None]:
        return {**self.measures.totals(), **self.measures.cerebral_totals()}

    @cached_property
    def _whole_mask(self) -> Image.Image:
        """With no view from the side, in which a mask of the skin would draw the face's profile."""
        return sheet(self._scene, self._cloud, ("axial", "coronal"), side=560)
