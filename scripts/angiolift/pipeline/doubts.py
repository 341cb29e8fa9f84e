"""What to tell a user about a scan and its mask, whoever made the mask. Needs no torch."""

import numpy as np

from angiolift.io import Scan, not_finite_notes
from angiolift.pipeline.levels import Levels
from angiolift.pipeline.plausibility import Verdict, judge


def verdict_on(scan: Scan, mask: np.ndarray, levels: Levels | None = None) -> Verdict:
    """`mask` is boolean, on the scan's grid. The refusal is a whole clause."""
    axes, may_be_mr = scan.axes, scan.modality in (None, "", "MR")
    refusal, warnings = judge(axes.orient(scan.voxels), axes.orient(mask), axes.spacing, may_be_mr, levels)
    return Verdict(refusal and f"not an MR angiogram: {refusal}", not_finite_notes(scan.voxels) + warnings)


def warnings_about(scan: Scan, mask: np.ndarray) -> list[str]:
    """All doubts as warnings, for a mask that is kept whatever they are."""
    return as_warnings(verdict_on(scan, mask))


def as_warnings(verdict: Verdict) -> list[str]:
    return [*verdict.warnings, *([f"{verdict.refusal}; do not trust the mask"] if verdict.refusal else [])]
