"""Judging the scans and labels that a client sends."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from angiolift.artery_values import OTHER, VALUE_OF
from angiolift.errors import InputError
from angiolift.io import Label, Scan, finite, read_label

_SAME_PLACE_MM = 0.01


@contextmanager
def sent_as(name: str, temporary_file: str) -> Iterator[None]:
    """Refusals speak of what the user sent, and not of the server's copy."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace(temporary_file, name)) from None


def is_same_scan(first: Scan, second: Scan) -> bool:
    """In any format and axis order."""
    volumes = (scan.axes.orient(scan.voxels) for scan in (first, second))
    in_one_place = np.allclose(first.axes.affine, second.axes.affine, atol=_SAME_PLACE_MM)
    return in_one_place and np.array_equal(next(volumes), next(volumes), equal_nan=True)


def read_submitted(path: str, scan: Scan) -> Label:
    label = read_label(path, scan)
    if not label.vessels().any():
        raise InputError(f"{path}: is empty. Segment the vessels, then submit it.")
    return label


def fits_better(path: str, scan: Scan, than: Scan) -> bool:
    """Whether a label marks brighter voxels in one scan than in another, which may share its grid."""
    return _contrast(path, scan) > _contrast(path, than)


def as_artery_values(label: Label, segments: Any) -> np.ndarray | None:
    """None unless its segments have arteries' names. Slicer numbers them by their place in its list.

    Args:
        segments: The request's `label_info`, a list of {"name": ..., "idx": ...}.
    """
    listed = [each for each in segments if isinstance(each, dict)] if isinstance(segments, list) else []
    names: Mapping[Any, Any] = label.names or {each.get("idx"): each.get("name") for each in listed}
    inside = label.vessels()
    marks, mark = np.unique(label.voxels[inside], return_inverse=True)
    values = [VALUE_OF.get(str(names.get(each))) for each in marks.tolist()]
    if not any(values):
        return None
    named = np.zeros(label.shape, np.uint8, order="F")
    named[inside] = np.array([value or OTHER for value in values])[mark]
    return named


def _contrast(path: str, scan: Scan) -> float:
    try:
        inside = read_submitted(path, scan).vessels()
    except InputError:
        return -np.inf
    values = finite(scan.voxels)
    return float((values[inside].mean() - values.mean()) / values.std())
