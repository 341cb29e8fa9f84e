"""An artery value for every voxel of a mask: the one that it holds already, or else the model's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel import Nifti1Image
from nibabel.affines import apply_affine

from angiolift.arteries.namer import name_graph
from angiolift.arteries.voxels import voxel_values
from angiolift.artery_values import (
    ARTERIES,
    NOT_CEREBRAL,
    OTHER,
    are_artery_values,
    as_artery_value,
)
from angiolift.io import Label, read_label
from angiolift.measure.tracing import Tracing, vessel_places

Mask = str | Path | Nifti1Image | Label

GIVEN = "The mask holds artery values, and they were taken as they are."
NO_HEAD = "No arteries are named: the vessels do not look like those of a head."
NO_SIDES = (
    "The file does not say how the patient lay, so no side is claimed: "
    "all paired arteries count as other cerebral arteries."
)
_SIDED = [value for value, artery in ARTERIES.items() if artery.side]


@dataclass
class NamedVoxels:
    """The artery value of each vessel voxel of a mask."""

    label: Label
    places: tuple[np.ndarray, ...]  # along the RAS axes
    values: np.ndarray
    note: str = ""

    @property
    def indices(self) -> np.ndarray:
        """(N, 3) along the mask's own axes."""
        to_own = np.linalg.solve(self.label.affine, self.label.axes.affine)
        return apply_affine(to_own, np.column_stack(self.places)).round().astype(int)

    def image(self) -> Nifti1Image:
        array = np.zeros(self.label.shape, np.uint8, order="F")
        self.label.axes.orient(array)[self.places] = self.values
        return self.label.on_grid(array)


def name_arteries(mask: Mask) -> Nifti1Image:
    """A mask's artery values, on its grid. One that holds them already keeps them."""
    label = read_label(mask)
    places = vessel_places(label)
    if not len(places[0]):
        return label.on_grid(np.zeros(label.shape, np.uint8))
    return (given_names(label, places) or model_names(label, places, Tracing(label, places))).image()


def given_names(label: Label, places: tuple[np.ndarray, ...]) -> NamedVoxels | None:
    marks, mark = np.unique(label.axes.orient(label.voxels)[places], return_inverse=True)
    if not are_artery_values(marks.tolist(), label.names):
        return None
    return NamedVoxels(
        label, places, np.array([*map(as_artery_value, marks.tolist())], np.uint8)[mark], GIVEN
    )


def model_names(label: Label, places: tuple[np.ndarray, ...], tracing: Tracing) -> NamedVoxels:
    names = name_graph(tracing.graph, label.is_oriented) if tracing.branches else None
    if names is None:
        return NamedVoxels(label, places, np.full(len(places[0]), NOT_CEREBRAL, np.uint8), NO_HEAD)
    lumen = tracing.lumen
    values = voxel_values(tracing.graph, names, lumen.points, tracing.step_of_voxel, lumen.voxel_width)
    if label.is_oriented:
        return NamedVoxels(label, places, values)
    values[np.isin(values, _SIDED)] = OTHER
    return NamedVoxels(label, places, values, NO_SIDES)
