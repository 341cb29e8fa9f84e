"""Vessel segmentation in 3D MR angiography."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from angiolift.errors import InputError

if TYPE_CHECKING:
    from angiolift.io import load_scan
    from angiolift.measure import name_arteries
    from angiolift.pipeline.segmenter import segment

__version__ = "0.2.0"
__all__ = ["InputError", "__version__", "load_scan", "name_arteries", "segment"]

# Imported on first use: torch takes seconds, and `angiolift --help` should not.
_HOMES = {
    "load_scan": "angiolift.io",
    "name_arteries": "angiolift.measure",
    "segment": "angiolift.pipeline.segmenter",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'angiolift' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
