"""The one part of a scan's page that changes as its cohort grows: how the scan is unlike its peers."""

import re
from collections.abc import Sequence
from pathlib import Path

from angiolift.files import atomic_path
from angiolift.report.html import render

# A user's text cannot imitate these comments, as its angle brackets are escaped.
_NOTE = re.compile(rb"(?<=<!--peers-->).*?(?=<!--/peers-->)", re.DOTALL)
_NOTE_WITHIN_BYTES = 1 << 16  # it stands above the pictures, which need not be read


def without_peer_note(page: bytes) -> bytes:
    """The page as it was first saved."""
    return _NOTE.sub(b"", page, count=1)


def update_peer_note(page: Path, reasons: Sequence[str]) -> None:
    """Leaves alone a page that is up to date, is gone, or has no place for a note."""
    if not page.is_file():
        return
    note = render("peer_note.html", reasons=reasons).encode() if reasons else b""
    with page.open("rb") as file:
        top = file.read(_NOTE_WITHIN_BYTES)
        old = _NOTE.search(top)
        if old is None or old[0] == note:
            return
        whole = top[: old.start()] + note + top[old.end() :] + file.read()
    with atomic_path(page) as partial:
        partial.write_bytes(whole)
