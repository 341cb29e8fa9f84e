"""The figures of many scans, in a few lines."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from angiolift.evaluation.metrics import FIGURES
from angiolift.files import write_table

METRICS = "metrics.csv"
SUMMARY = "summary.csv"
_STATISTICS = {"mean": np.mean, "std": np.std, "median": np.median, "min": np.min, "max": np.max}


def summarise(rows: Sequence[Mapping[str, Any]], folder: Path | None) -> dict[str, float]:
    """Print the statistics, write them into `folder` if there is one, and return the means.

    Each figure says how many scans it counts: a scan that failed has none, and an empty mask no HD95.
    """
    summary = []
    print(f"{'':16}{''.join(f'{name:>9}' for name in _STATISTICS)}  scans")
    for figure in FIGURES:
        values = [row[figure] for row in rows if not math.isnan(row.get(figure, math.nan))]
        numbers = {name: float(of(values)) if values else math.nan for name, of in _STATISTICS.items()}  # type: ignore[operator]
        summary.append({"figure": figure, **numbers, "scans": len(values)})
        print(f"{figure:16}{''.join(f'{n:9.4f}' for n in numbers.values())}  {len(values)} of {len(rows)}")
    if folder is not None:
        write_table(folder / SUMMARY, summary)
    return {figure: line["mean"] for figure, line in zip(FIGURES, summary, strict=True)}  # type: ignore[misc]
