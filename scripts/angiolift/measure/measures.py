"""From a mask to its measures."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from nibabel import Nifti1Image

from angiolift.artery_values import ARTERIES, NOT_CEREBRAL, are_artery_values, as_artery_value
from angiolift.errors import InputError
from angiolift.io import affine_mm, load_mask, vessel_voxels, voxels
from angiolift.io.image import source_of
from angiolift.measure.artery_table import NOT_SEEN, SEEN, ArteryMeasures
from angiolift.measure.branches import Branch, branches_of
from angiolift.measure.calibre import measure_calibre
from angiolift.measure.centrelines import trace_courses
from angiolift.measure.circle import CircleOfWillis
from angiolift.measure.findings import Finding, find_findings, thinnest_judged
from angiolift.measure.lumen import Lumen
from angiolift.measure.naming import NamedVoxels
from angiolift.measure.skeleton import Skeleton

MAX_VESSEL_VOXELS = 5_000_000
MAX_LABELS = 128
EMPTY = "The mask is empty: there are no vessels to measure."
CAUTION = "Findings are pointers for a reader, not a diagnosis. No finding does not mean normal."


@dataclass
class Measures:
    volume_mm3: float = 0.0
    piece_count: int = 0
    thinnest_judged_mm: float = 0.0
    branches: list[Branch] = field(default_factory=list, repr=False)
    findings: list[Finding] = field(default_factory=list, repr=False)
    arteries: list[ArteryMeasures] = field(default_factory=list, repr=False)  # none in a mask that is no head
    circle_of_willis: CircleOfWillis | None = field(default=None, repr=False)
    named_voxels: NamedVoxels | None = field(default=None, repr=False)  # None in an empty mask
    has_sides: bool = True  # not where the file states no orientation
    naming_note: str = ""  # where the names came from, or why there are none

    def __str__(self) -> str:
        return summary(self)

    def cerebral_totals(self) -> dict[str, float | None]:
        """The measures of the cerebral arteries alone; None where nothing is named."""
        seen = [artery for artery in self.arteries if artery.state == SEEN]
        return {
            "cerebral_volume_mm3": round(sum(a.volume_mm3 or 0 for a in seen), 3) if seen else None,
            "cerebral_length_mm": round(sum(a.length_mm or 0 for a in seen), 3) if seen else None,
        }

    def artery_rows(self) -> list[dict[str, Any]]:
        return [artery.row() for artery in self.arteries]

    def totals(self) -> dict[str, float]:
        """The measures of the whole mask. Means are weighted by length."""
        lengths = [branch.length_mm for branch in self.branches]

        def mean(values: list[float]) -> float:
            return round(float(np.average(values, weights=lengths)), 4) if values else 0.0

        # Total length over total chord: one branch that nearly closes on itself cannot dominate it.
        chords = sum(branch.chord_mm for branch in self.branches)
        return {
            "volume_mm3": round(self.volume_mm3, 3),
            "length_mm": round(sum(lengths, 0.0), 3),
            "branch_count": len(self.branches),
            "piece_count": self.piece_count,
            "mean_radius_mm": mean([b.length_mean(b.radius_mm) for b in self.branches]),
            "mean_tortuosity": round(sum(lengths) / chords, 4) if chords else 0.0,
            "too_thin_share": mean(
                [b.length_mean(1.0 * (2 * b.radius_mm < self.thinnest_judged_mm)) for b in self.branches]
            ),
        }

    def to_json(self) -> dict[str, Any]:
        return {
            **self.totals(),
            **self.cerebral_totals(),
            "thinnest_judged_mm": round(self.thinnest_judged_mm, 3),
            "message": CAUTION if self.volume_mm3 else EMPTY,
            "naming_note": self.naming_note,
            "arteries": self.artery_rows(),
            "circle_of_willis": asdict(self.circle_of_willis) if self.circle_of_willis else None,
            "findings": [
                {
                    "kind": finding.kind,
                    "position_ras_mm": finding.position_ras_mm.round(2).tolist(),
                    "percent": round(float(finding.percent), 1),
                    "diameter_mm": round(float(finding.diameter_mm), 2),
                    "vessel_diameter_mm": round(float(finding.vessel_diameter_mm), 2),
                }
                for finding in self.findings
            ],
            "branches": [
                {
                    "nodes": branch.nodes,
                    "artery": branch.artery,
                    "segment": branch.segment,
                    "length_mm": round(branch.length_mm, 3),
                    "mean_radius_mm": round(branch.length_mean(branch.radius_mm), 3),
                    "tortuosity": round(branch.tortuosity, 4),
                    "points_ras_mm": branch.points_ras_mm.round(3).tolist(),
                    "radius_mm": branch.radius_mm.round(3).tolist(),
                }
                for branch in self.branches
            ],
        }


def measure(mask: Nifti1Image, scan: Any = None) -> Measures:
    """Measure a vessel mask, in which every voxel but zero is vessel."""
    indices = vessel_indices(mask)
    if not len(indices):
        return Measures()
    lumen = Lumen(indices, mask.shape, affine_mm(mask))
    vessels = measure_calibre(lumen, trace_courses(Skeleton(lumen)))
    marks, mark = np.unique(voxels(mask)[tuple(indices.T)], return_inverse=True)
    given = are_artery_values(marks.tolist())
    values = np.array([as_artery_value(int(m)) if given else NOT_CEREBRAL for m in marks], np.uint8)[mark]
    volumes = np.bincount(values, minlength=NOT_CEREBRAL) * lumen.voxel_volume
    return Measures(
        named_voxels=NamedVoxels(mask, indices, values),
        arteries=[
            ArteryMeasures(value, SEEN if volumes[value] else NOT_SEEN, volume_mm3=volumes[value] or None)
            for value in ARTERIES
            if given and value != NOT_CEREBRAL
        ],
        volume_mm3=len(indices) * lumen.voxel_volume,
        piece_count=int(lumen.piece.max()) + 1,
        thinnest_judged_mm=thinnest_judged(lumen),
        branches=branches_of(vessels),
        findings=find_findings(lumen, vessels),
    )


def summary(measures: Measures, most: int = 10) -> str:
    """A few lines for the terminal."""
    if not measures.volume_mm3:
        return EMPTY
    totals = measures.totals()
    findings = [
        f"  {rank}. {finding.kind} of {finding.percent:.0f}% at RAS {finding.position_ras_mm.round(1)}, "
        f"in a {finding.vessel_diameter_mm:.1f} mm vessel"
        for rank, finding in enumerate(measures.findings[:most], 1)
    ]
    return "\n".join(
        [
            f"Volume {totals['volume_mm3']:,.0f} mm3, length {totals['length_mm']:,.0f} mm, "
            f"branches {totals['branch_count']}, findings {len(measures.findings)}",
            *findings,
            f"{totals['too_thin_share']:.0%} of the length is too thin to judge. {CAUTION}",
        ]
    )


def vessel_indices(mask: Nifti1Image) -> np.ndarray:
    """The (N, 3) indices of a mask's vessel voxels."""
    name = source_of(mask)
    array = voxels(mask)
    order: Any = "F" if array.flags.f_contiguous else "C"  # reading in storage order makes no copy
    values = array.ravel(order)
    inside = vessel_voxels(values)
    count = np.count_nonzero(inside)
    if count > MAX_VESSEL_VOXELS:
        raise InputError(
            f"{name}: {count:,} voxels are marked, and the limit is {MAX_VESSEL_VOXELS:,}. "
            "Give a mask of vessels, as `angiolift segment` writes, or crop it."
        )
    flat = np.flatnonzero(inside)
    if len(np.unique(values[flat])) > MAX_LABELS:
        raise InputError(
            f"{name}: has over {MAX_LABELS} different values, so it is a scan or a probability map. "
            "Give a mask, as `angiolift segment` writes."
        )
    return np.column_stack(np.unravel_index(flat, array.shape, order))


def name_arteries(mask: Any) -> Nifti1Image:
    """A mask's artery values, on its grid."""
    mask = mask if isinstance(mask, Nifti1Image) else load_mask(mask)
    named = measure(mask).named_voxels
    return (named or NamedVoxels(mask, np.empty((0, 3), int), np.empty(0, np.uint8))).image()
