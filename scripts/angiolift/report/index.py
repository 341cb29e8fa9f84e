"""The cohort's page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from angiolift.report.html import link, save_html
from angiolift.report.peer_note import update_peer_note
from angiolift.report.peers import judge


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
    scans = []
    for entry, standing in zip(entries, standings, strict=True):
        if standing.group is not None:
            update_peer_note(entry.page, standing.reasons)
        links = {"pages": link(entry.page, on=index), "thumbnails": link(entry.thumbnail, on=index)}
        scans.append(
            {**entry.row, **links, "name": entry.name, "cause": entry.cause, "outliers": standing.reasons}
        )
    save_html("index.html", index, scans=scans)
    return [standing.reasons for standing in standings]
