"""Each scan against its peers: the scans of its cohort that have much the same grid, and the same model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from angiolift.measure.artery_table import NOT_SEEN, SEEN

FEWEST_PEERS = 5  # counting the scan itself
_GRID = [f"{name}_{axis}_mm" for name in ("spacing", "field_of_view") for axis in "xyz"]
_GRID_RATIOS = np.repeat([1.15, 1.25], 3)
_LIMIT = 3.5  # robust standard deviations
_MAIN_ARTERIES = ("R-ICA", "L-ICA", "R-MCA", "L-MCA", "R-PCA", "L-PCA", "BA")  # the rest vary in health
_USUAL_SHARE = 0.8

Row = Mapping[str, Any]


@dataclass(frozen=True)
class _Measure:
    column: str
    words: str
    pattern: str
    least_spread: float  # as a share: a few peers can be more alike by chance than healthy people are
    factor: float = 1
    offset: float = 0.01  # added before the logarithm, so that 0 has one, and 1 piece is not far from 3


_MEASURES = (
    _Measure("cerebral_volume_mm3", "cerebral volume", "{:,.0f} mm³", 0.17),
    _Measure("cerebral_length_mm", "cerebral length", "{:,.0f} mm", 0.2),
    _Measure("volume_mm3", "volume", "{:,.0f} mm³", 0.17),
    _Measure("length_mm", "length", "{:,.0f} mm", 0.2),
    _Measure("piece_count", "piece count", "{:,.0f}", 0.25, offset=5),
    _Measure("mean_radius_mm", "diameter", "{:.2f} mm", 0.07, factor=2),
    _Measure("mean_tortuosity", "tortuosity", "{:.2f}", 0.05),
)


@dataclass
class Standing:
    """How one scan compares. With fewer than FEWEST_PEERS in its group, it has no reasons."""

    group: int | None = None  # from 0 for the largest; None for a scan with no measures
    reasons: list[str] = field(default_factory=list)
    distance: float = 0.0  # of its farthest flagged measure, in robust standard deviations


def judge(rows: Sequence[Row]) -> list[Standing]:
    standings = [Standing() for _ in rows]
    for number, members in enumerate(_groups(rows)):
        for member in members:
            standings[member].group = number
        for measure in _MEASURES:
            known = [member for member in members if rows[member].get(measure.column) is not None]
            if len(known) >= FEWEST_PEERS:
                values = measure.factor * np.array([rows[member][measure.column] for member in known], float)
                _flag_far_values(measure, values, [standings[member] for member in known])
        named = [member for member in members if "arteries" in rows[member]]
        _flag_unseen_arteries([rows[member] for member in named], [standings[member] for member in named])
    return standings


def _groups(rows: Sequence[Row]) -> list[list[int]]:
    """Row numbers, the largest group first. Each forms about the most usual grid of those that are left."""
    left = np.flatnonzero([all(column in row for column in _GRID) for row in rows])
    grids = np.log([[row.get(column, 1) for column in _GRID] for row in rows]) if len(left) else np.empty(0)
    models = np.array([row.get("model", "") for row in rows])
    groups = []
    while len(left):
        steps = grids[left] / np.log(_GRID_RATIOS)
        usual = abs(steps - np.median(steps, axis=0)).sum(axis=1).argmin()
        alike = (abs(steps - steps[usual]) <= 1).all(axis=1) & (models[left] == models[left[usual]])
        groups.append(left[alike].tolist())
        left = left[~alike]
    return sorted(groups, key=len, reverse=True)


def _flag_far_values(measure: _Measure, values: np.ndarray, standings: list[Standing]) -> None:
    """Distances are between logarithms, so that half the median is as far as twice the median."""
    logs = np.log(values + measure.offset)
    deviations = abs(logs - np.median(logs))
    distances = deviations / max(1.4826 * np.median(deviations), measure.least_spread)
    median = np.median(values)
    for index in np.flatnonzero(distances > _LIMIT):
        standing, value = standings[index], values[index]
        standing.distance = max(standing.distance, float(distances[index]))
        standing.reasons.append(
            f"{'high' if value > median else 'low'} {measure.words}: {measure.pattern.format(value)}, "
            f"against a median of {measure.pattern.format(median)} in {len(values):,} like scans"
        )


def _flag_unseen_arteries(rows: Sequence[Row], standings: list[Standing]) -> None:
    """An occlusion, or a mask that lacks a whole tree, changes the totals too little to stand out."""
    tables = [{artery["artery"]: artery["state"] for artery in row["arteries"]} for row in rows]
    for name in _MAIN_ARTERIES if len(rows) >= FEWEST_PEERS else ():
        seen = sum(table.get(name) == SEEN for table in tables)
        for table, standing in zip(tables, standings, strict=True):
            if table.get(name) == NOT_SEEN and seen >= _USUAL_SHARE * len(rows):
                standing.distance = max(standing.distance, _LIMIT)
                standing.reasons.append(
                    f"{name} not seen, though it is in {seen:,} of {len(rows):,} like scans"
                )
