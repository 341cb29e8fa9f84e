"""Labels that come as named segments, which may overlap: DICOM SEG, and 3D Slicer's NRRD."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from nibabel.nifti1 import Nifti1Header

from angiolift.artery_values import ARTERIES, OTHER
from angiolift.io.volume import Label


class Segment(NamedTuple):
    value: int
    name: str
    places: np.ndarray  # Flat indices, with the first axis running fastest.


def label_from_segments(
    segments: Sequence[Segment], shape: tuple[int, ...], affine: np.ndarray, header: Nifti1Header, path: Path
) -> Label:
    """Where segments overlap, the first has the voxel, and the others stay in `Label.covered`."""
    segments, notes = _by_artery_names(segments)
    dtype = np.min_scalar_type(max((segment.value for segment in segments), default=0))
    layers = [np.zeros(np.prod(shape), dtype)]
    for value, _, places in segments:
        for depth in range(len(segments)):
            if not places.size:
                break
            if depth == len(layers):
                layers.append(np.zeros_like(layers[0]))
            is_free = layers[depth][places] == 0
            layers[depth][places[is_free]], places = value, places[~is_free]
    top, *covered = (layer.reshape(shape, order="F") for layer in layers)
    return Label(
        voxels=top,
        covered=tuple(covered),
        names={segment.value: segment.name for segment in segments},
        affine=affine,
        header=header,
        source=str(path),
        notes=notes,
        files=[path],
    )


def _by_artery_names(segments: Sequence[Segment]) -> tuple[Sequence[Segment], list[str]]:
    """Editors and DICOM number segments anew, so it is by their names that arteries keep their values."""
    by_name = {_plain(name): artery for artery in ARTERIES.values() for name in (artery.name, artery.title)}
    strangers = [segment for segment in segments if _plain(segment.name) not in by_name]
    if 2 * len(strangers) >= len(segments):
        return segments, []
    arteries = [(by_name.get(_plain(segment.name), ARTERIES[OTHER]), segment) for segment in segments]
    named = [Segment(artery.value, artery.title, segment.places) for artery, segment in arteries]
    notes = [
        f'the segment "{segment.name}" names no artery, and was taken as another cerebral artery'
        for segment in strangers
        if segment.places.size
    ]
    return sorted(named, key=lambda segment: segment.value >= OTHER), notes


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
