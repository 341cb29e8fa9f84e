"""The cohort's page."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from angiolift.artery_values import ARTERIES, OTHER
from angiolift.report.html import link, save_html
from angiolift.report.peer_note import update_peer_note
from angiolift.report.peers import FEWEST_PEERS, Standing, judge

_PLOTTED = {
    "trunk_mean_diameter_mm": "Trunk's mean diameter, mm",
    "trunk_least_diameter_mm": "Trunk's least diameter, mm",
    "length_mm": "Length, mm",
    "volume_mm3": "Volume, mm³",
    "branch_count": "Branches",
    "tortuosity": "Tortuosity",
}


@dataclass(frozen=True)
class Entry:
    """One scan of a cohort. One that failed has a `cause`, and a `row` only if an earlier run finished it."""

    name: str
    row: dict[str, Any]
    page: Path
    thumbnail: Path
    cause: str = ""


def save_index(index: Path, entries: Sequence[Entry]) -> list[list[str]]:
    """Returns why each scan is unlike its peers, which is also written into its own page."""
    standings = judge([entry.row for entry in entries])
    judged = list(zip(entries, standings, strict=True))
    for entry, standing in judged:
        if standing.group is not None:
            update_peer_note(entry.page, standing.reasons)
    judged.sort(key=lambda pair: _badness(*pair), reverse=True)
    sizes = Counter(standing.group for standing in standings if standing.group is not None)
    save_html(
        "index/page.html",
        index,
        scans=[_scan(entry, standing, index) for entry, standing in judged],
        groups={group: size for group, size in sorted(sizes.items()) if size >= FEWEST_PEERS},
        plotted=_PLOTTED,
        plots=_plots([entry.row for entry, _ in judged]),
    )
    return [standing.reasons for standing in standings]


def _badness(entry: Entry, standing: Standing) -> tuple[bool, int, float]:
    return bool(entry.cause), len(entry.row.get("warnings", ())), standing.distance


def _scan(entry: Entry, standing: Standing, index: Path) -> dict[str, Any]:
    # A reviewer's decision follows this key: it outlasts a move of the folder, but not a change of the mask.
    mask = [entry.name, *(entry.row.get(column) for column in ("volume_mm3", "length_mm", "model"))]
    return {
        "name": entry.name,
        "cause": entry.cause,
        "row": entry.row,
        "warnings": entry.row.get("warnings", []),
        "reasons": standing.reasons,
        "group": standing.group,
        "key": hashlib.sha256(ascii(mask).encode()).hexdigest()[:16],
        "page": link(entry.page, on=index),
        "thumbnail": link(entry.thumbnail, on=index),
    }


def _plots(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each kind of artery: by side and measure, the value in every scan. None if no scan has names."""
    tables = [{artery["artery"]: artery for artery in row.get("arteries", ())} for row in rows]
    plots: dict[str, dict[str, Any]] = {}
    for artery in ARTERIES.values() if any(tables) else ():
        if artery.value < OTHER:
            plot = plots.setdefault(artery.kind, {"title": f"{artery.words.capitalize()} ({artery.kind})"})
            own = [table.get(artery.name, {}) for table in tables]
            plot[artery.side or "middle"] = {key: [one.get(key) for one in own] for key in _PLOTTED}
    return list(plots.values())
