"""From a mask to its measures."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import Nifti1Image

from angiolift.io import Scan, read_label, read_scan
from angiolift.measure.artery_table import SEEN, ArteryMeasures, measure_arteries
from angiolift.measure.branches import Branch
from angiolift.measure.circle import CircleOfWillis, circle_of_willis
from angiolift.measure.finding import Findings
from angiolift.measure.findings import find_findings, thinnest_judged
from angiolift.measure.naming import NO_HEAD, NO_SIDES, Mask, NamedVoxels, given_names, model_names
from angiolift.measure.signal import Signal
from angiolift.measure.tracing import Tracing, vessel_places

EMPTY = "The mask is empty: there are no vessels to measure."
CAUTION = "Findings are pointers for a reader, not a diagnosis. No finding does not mean normal."


@dataclass
class Measures:
    volume_mm3: float = 0.0
    piece_count: int = 0
    thinnest_judged_mm: float = 0.0
    branches: list[Branch] = field(default_factory=list, repr=False)
    findings: Findings = field(default_factory=Findings, repr=False)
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

    def finding_counts(self) -> dict[str, int]:
        kinds = [finding.kind for finding in self.findings]
        return {f"{kind}s": kinds.count(kind) for kind in ("narrowing", "bulge", "gap")}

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
            "findings": [finding.to_json() for finding in self.findings],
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


def measure(mask: Mask, scan: str | Path | Nifti1Image | Scan | None = None) -> Measures:
    """Measure a vessel mask, in which every voxel but zero is vessel.

    Args:
        mask: A path or an image. If it holds artery values, they are taken as its names.
        scan: The scan that it is of, which tells whether signal goes on beyond a gap.
    """
    label = read_label(mask)
    places = vessel_places(label)
    if not len(places[0]):
        return Measures()
    tracing = Tracing(label, places)
    lumen, named = tracing.lumen, given_names(label, places) or model_names(label, places, tracing)
    is_head, has_sides = named.note != NO_HEAD, named.note != NO_SIDES
    arteries = measure_arteries(tracing, named.values) if is_head else []
    read = None if scan is None else read_scan(scan)
    signal = None if read is None else Signal(read.voxels, read.affine)
    return Measures(
        volume_mm3=len(lumen.points) * tracing.voxel_volume,
        piece_count=int(lumen.piece.max()) + 1,
        thinnest_judged_mm=thinnest_judged(lumen),
        branches=tracing.branches,
        findings=find_findings(
            lumen, tracing.vessels, named.values if is_head and has_sides else None, signal
        ),
        arteries=[row for row in arteries if has_sides or not row.artery.side],
        circle_of_willis=circle_of_willis(arteries, lumen.voxel_width) if is_head and has_sides else None,
        named_voxels=named,
        has_sides=has_sides,
        naming_note=named.note,
    )


def summary(measures: Measures, most: int = 10) -> str:
    """A few lines for the terminal."""
    if not measures.volume_mm3:
        return EMPTY
    totals = measures.totals()
    findings = [f"  {rank}. {finding}" for rank, finding in enumerate(measures.findings[:most], 1)]
    return "\n".join(
        [
            f"Volume {totals['volume_mm3']:,.0f} mm3, length {totals['length_mm']:,.0f} mm, "
            f"branches {totals['branch_count']}, findings {len(measures.findings)}",
            *_artery_lines(measures),
            *findings,
            f"{totals['too_thin_share']:.0%} of the length is too thin to judge. {CAUTION}",
        ]
    )


def _artery_lines(measures: Measures) -> list[str]:
    lines = [measures.naming_note] if measures.naming_note else []
    volume, length = measures.cerebral_totals().values()
    if volume is not None:
        lines.append(f"Cerebral arteries: volume {volume:,.0f} mm3, length {length:,.0f} mm")
    if circle := measures.circle_of_willis:
        unseen = [f"{name} {one.state}" for name, one in circle.segments.items() if one.state != SEEN]
        lines.append(
            "Circle of Willis: " + "; ".join([", ".join(unseen) or "all segments seen", *circle.variants])
        )
    return lines
