"""Everything that is reported of one scan: its row in the cohort's table, its page and its picture."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from nibabel import Nifti1Image

from angiolift.io import Scan, read_scan
from angiolift.measure import measure
from angiolift.measure.findings import Finding
from angiolift.measure.measures import EMPTY
from angiolift.report.html import link, save_html
from angiolift.report.pictures import embedded, save_sheet
from angiolift.report.views import half_turn, stills
from angiolift.report.volume import Volume

if TYPE_CHECKING:
    from angiolift.pipeline.model import Model

MOST_FINDINGS_SHOWN = 40
MOST_FINDINGS_MARKED = 12  # more would hide the vessels in a view of the whole scan
_LONGEST_SIDE_VOXELS = 640
_DIAMETER_BINS_MM = np.arange(0, 6.5, 0.5)


def describe_model(model: "Model") -> str:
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
        mask: Nifti1Image,
        *,
        model: str,
        warnings: Sequence[str] = (),
    ) -> None:
        self.name, self.model = name, model
        scan = read_scan(scan)
        self.volume = Volume.of(scan.on_grid(scan.voxels), mask)
        self.measures = measure(mask, scan)
        self.warnings = list(warnings) or ([] if self.measures.volume_mm3 else [EMPTY])
        self.notes = scan.notes
        self._shown = self.measures.findings[:MOST_FINDINGS_SHOWN]
        marked = self._shown[:MOST_FINDINGS_MARKED]
        self._positions = np.array([finding.position_ras_mm for finding in marked]).reshape(-1, 3)
        self._overview = self.volume.without_padding().at_most(_LONGEST_SIDE_VOXELS)
        self._stills = stills(self._overview, self._positions)

    def row(self) -> dict[str, Any]:
        """Measures, then what confounds them. x, y and z are the axes nearest to R, A and S."""
        kinds = Counter(finding.kind for finding in self.measures.findings)
        grid = {"spacing": self.volume.spacing, "field_of_view": self.volume.size_mm}
        return {
            **self.measures.totals(),
            **self.measures.cerebral_totals(),
            **{f"{kind}s": kinds[kind] for kind in ("narrowing", "bulge", "gap")},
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
        self.save_picture(path, side=220, views=2)

    def save_picture(self, path: Path, *, side: int = 560, views: int = 3) -> None:
        save_sheet(self._stills[:views], path, side=side)

    def save_page(self, path: Path, *, index: Path | None = None) -> None:
        save_html(
            "scan.html",
            path,
            name=self.name,
            row=self.row(),
            index=index and link(index, on=path),
            empty=None if self.measures.volume_mm3 else EMPTY,
            tilt=self.volume.tilt_degrees,
            thinnest=self.measures.thinnest_judged_mm,
            frames=[embedded(view) for view in half_turn(self._overview, self._positions)],
            stills=[embedded(view) for view in self._stills],
            findings=[self._card(finding) for finding in self._shown],
            finding_count=len(self.measures.findings),
            histogram=self._length_by_diameter(),
        )

    def _card(self, finding: Finding) -> dict[str, Any]:
        side = max(16, 4 * finding.vessel_diameter_mm, 2.5 * finding.diameter_mm)
        place = finding.position_ras_mm
        views = stills(self.volume.around(place, side).rewindowed(), place[None])
        along = finding.vessel.along - finding.along_mm
        near = abs(along) <= side
        radius = finding.vessel.width if finding.kind == "bulge" else finding.vessel.radius
        return {
            "finding": finding,
            "views": [embedded(view, close_up=True) for view in views],
            "side_mm": side,
            "profile": np.column_stack([along[near], 2 * radius[near]]).tolist(),
        }

    def _length_by_diameter(self) -> list[dict[str, float]]:
        """For each bin: its least diameter, and the length in it that is and is not wide enough to judge."""
        lengths = np.zeros((len(_DIAMETER_BINS_MM), 2))
        for branch in self.measures.branches:
            diameter = branch.radius_mm[1:] + branch.radius_mm[:-1]
            thin = diameter < self.measures.thinnest_judged_mm
            np.add.at(lengths, (np.digitize(diameter, _DIAMETER_BINS_MM) - 1, 1 * thin), branch.steps_mm)
        return [
            {"from": least, "judged": judged, "thin": thin, "total": judged + thin}
            for least, (judged, thin) in zip(_DIAMETER_BINS_MM.tolist(), lengths.tolist(), strict=True)
        ]
