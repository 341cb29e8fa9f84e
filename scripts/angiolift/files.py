"""Where the bundle's own files are, and how any file is written safely."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

# Holds configs/ and models/: inside the package in a wheel, two levels up in a clone or a download.
BUNDLE_ROOT = _PACKAGE / "bundle_data" if (_PACKAGE / "bundle_data").is_dir() else _PACKAGE.parents[1]


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffix, which takes the name `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name[-64:]}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
