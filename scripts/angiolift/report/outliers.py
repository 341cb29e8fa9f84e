"""Scans whose measures or grid lie far from the rest of their cohort."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

FEWEST_SCANS = 5
_LIMIT = 3.5  # robust standard deviations
_LEAST_SPREAD = 0.05  # of the median, or a cohort from one protocol would flag rounding errors
_COLUMNS = {
    "volume_mm3": "volume",
    "length_mm": "length",
    "piece_count": "piece count",
    "mean_radius_mm": "diameter",
    "mean_tortuosity": "tortuosity",
    **{f"spacing_{axis}_mm": "spacing" for axis in "xyz"},
    **{f"field_of_view_{axis}_mm": "field of view" for axis in "xyz"},
}


def find_outliers(rows: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """For each row, phrases such as "low volume". A failed scan, which has no measures, gets none."""
    flags: list[list[str]] = [[] for _ in rows]
    for column, name in _COLUMNS.items():
        values = np.array([row.get(column, np.nan) for row in rows], dtype=float)
        if np.isfinite(values).sum() < FEWEST_SCANS:
            continue
        median = np.nanmedian(values)
        least = max(_LEAST_SPREAD * median, 1 if column == "piece_count" else 0)
        spread = max(1.4826 * np.nanmedian(abs(values - median)), least)
        for index in np.flatnonzero(abs(values - median) > _LIMIT * spread):
            flags[index].append(f"{'high' if values[index] > median else 'low'} {name}")
    return [list(dict.fromkeys(phrases)) for phrases in flags]
