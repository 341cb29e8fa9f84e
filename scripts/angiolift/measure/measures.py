"""From a mask to its measures."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from nibabel import Nifti1Image

from angiolift.errors import InputError
from angiolift.io import affine_mm, vessel_voxels, voxels
from angiolift.io.image import source_of
from angiolift.measure.calibre import Vessel, measure_calibre
from angiolift.measure.centrelines import trace_courses
from angiolift.measure.curves import norms
from angiolift.measure.findings import Finding, find_findings, thinnest_judged
from angiolift.measure.lumen import Lumen
from angiolift.measure.skeleton import Skeleton

MAX_VESSEL_VOXELS = 5_000_000
MAX_LABELS = 128
EMPTY = "The mask is empty: there are no vessels to measure."
CAUTION = "Findings are pointers for a reader, not a diagnosis. No finding does not mean normal."


@dataclass
class Branch:
    """A stretch of centreline between two nodes of the graph, each a junction or a dead end.

    A loop is two branches, with a node at its far side, so that the ends of a branch never coincide.
    """

    nodes: tuple[int, int]
    points_ras_mm: np.ndarray
    radius_mm: np.ndarray

    def __post_init__(self) -> None:
        self.steps_mm = norms(self.points_ras_mm[1:] - self.points_ras_mm[:-1])
        self.length_mm = float(self.steps_mm.sum())
        self.chord_mm = math.dist(self.points_ras_mm[0], self.points_ras_mm[-1])

    def length_mean(self, values: np.ndarray) -> float:
        return float((values[1:] + values[:-1]) @ self.steps_mm / (2 * self.length_mm))

    @property
    def tortuosity(self) -> float:
        """Length over the distance between the ends."""
        return self.length_mm / self.chord_mm


@dataclass
class Measures:
    volume_mm3: float = 0.0
    piece_count: int = 0
    thinnest_judged_mm: float = 0.0
    branches: list[Branch] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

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
            "thinnest_judged_mm": round(self.thinnest_judged_mm, 3),
            "message": CAUTION if self.volume_mm3 else EMPTY,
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
                    "length_mm": round(branch.length_mm, 3),
                    "mean_radius_mm": round(branch.length_mean(branch.radius_mm), 3),
                    "tortuosity": round(branch.tortuosity, 4),
                    "points_ras_mm": branch.points_ras_mm.round(3).tolist(),
                    "radius_mm": branch.radius_mm.round(3).tolist(),
                }
                for branch in self.branches
            ],
        }


def measure(mask: Nifti1Image) -> Measures:
    """Measure a vessel mask, in which every voxel but zero is vessel."""
    indices = vessel_indices(mask)
    if not len(indices):
        return Measures()
    lumen = Lumen(indices, mask.shape, affine_mm(mask))
    vessels = measure_calibre(lumen, trace_courses(Skeleton(lumen)))
    return Measures(
        volume_mm3=len(indices) * lumen.voxel_volume,
        piece_count=int(lumen.piece.max()) + 1,
        thinnest_judged_mm=thinnest_judged(lumen),
        branches=_branches(vessels),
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


def _branches(vessels: list[Vessel]) -> list[Branch]:
    numbers: dict[int, int] = {}
    branches = []
    for vessel in vessels:
        course = vessel.course
        nodes = [numbers.setdefault(node, len(numbers)) for node in course.nodes]
        for (first, last), ends in zip(pairwise(course.cuts), pairwise(nodes), strict=True):
            points, radius = course.points[first : last + 1], vessel.radius[first : last + 1]
            if first == 0 and course.free[0]:
                points, radius = np.vstack([vessel.tips[0], points]), np.append(radius[0], radius)
            if last == course.cuts[-1] and course.free[1]:
                points, radius = np.vstack([points, vessel.tips[1]]), np.append(radius, radius[-1])
            if ends[0] != ends[1]:
                branches.append(Branch(ends, points, radius))
                continue
            far = int(norms(points - points[0]).argmax())
            node = numbers[-1 - len(numbers)] = len(numbers)  # under a key that no skeleton node has
            branches.append(Branch((ends[0], node), points[: far + 1], radius[: far + 1]))
            branches.append(Branch((node, ends[1]), points[far:], radius[far:]))
    return sorted((b for b in branches if b.chord_mm > 0), key=lambda branch: -branch.length_mm)
