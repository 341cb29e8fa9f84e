"""A mask's vessels, traced once for naming and for measuring."""

from functools import cached_property

import numpy as np

from angiolift.arteries.graph import VesselGraph
from angiolift.errors import InputError
from angiolift.io import Label, places_of
from angiolift.measure.branches import branches_of
from angiolift.measure.calibre import measure_calibre
from angiolift.measure.centrelines import trace_courses
from angiolift.measure.lumen import Lumen
from angiolift.measure.skeleton import Skeleton

MAX_VESSEL_VOXELS = 5_000_000


def vessel_places(label: Label) -> tuple[np.ndarray, ...]:
    """The indices of the vessel voxels along the RAS axes, sorted as a `Lumen` sorts them."""
    vessels = label.vessels()
    if (count := np.count_nonzero(vessels)) > MAX_VESSEL_VOXELS:
        raise InputError(
            f"{label.source}: {count:,} voxels are marked, and the limit is {MAX_VESSEL_VOXELS:,}. "
            "Give a mask of vessels, as `angiolift segment` writes, or crop it."
        )
    shape = label.axes.shape
    return np.unravel_index(
        np.sort(np.ravel_multi_index(places_of(label.axes.orient(vessels)), shape)), shape
    )


class Tracing:
    """Made along the RAS axes, since ties fall by the order of the voxels: one mask then has one answer.

    Attributes:
        graph: the branches' steps, in the branches' order.
        branch_of_step: (S,) rows of `branches`.
    """

    def __init__(self, label: Label, places: tuple[np.ndarray, ...]) -> None:
        self.voxel_volume = abs(float(np.linalg.det(label.affine[:3, :3])))
        # Each format rounds a grid in its own way, and the last digit would decide ties between voxels.
        affine = label.axes.affine.round(4)
        affine[:3, 3] = label.axes.affine[:3, 3].round(3)
        try:
            self.lumen = Lumen(np.column_stack(places), label.axes.shape, affine)
            self.vessels = measure_calibre(self.lumen, trace_courses(Skeleton(self.lumen)))
        except InputError as error:
            raise InputError(f"{label.source}: {error}") from None
        self.branches = branches_of(self.vessels)
        self.branch_of_step = np.repeat(
            np.arange(len(self.branches)), [len(b.steps_mm) for b in self.branches]
        )

    @cached_property
    def graph(self) -> VesselGraph:
        points = np.vstack([branch.points_ras_mm for branch in self.branches])
        radius = np.concatenate([branch.radius_mm for branch in self.branches])
        # Branches that meet share one point, which is the first that any of them has there.
        last = np.cumsum([len(branch.rows) for branch in self.branches]) - 1
        ends = np.column_stack([np.append(0, last[:-1] + 1), last]).ravel()
        _, first, node = np.unique(
            np.ravel([b.nodes for b in self.branches]), return_index=True, return_inverse=True
        )
        shared = np.arange(len(points))
        shared[ends] = ends[first][node]
        return VesselGraph(
            points,
            shared[self._starts[:, None] + [0, 1]],
            (radius[self._starts] + radius[self._starts + 1]) / 2,
        )

    @cached_property
    def step_of_voxel(self) -> np.ndarray:
        """The step of its own vessel that each voxel lies beside; -1 in a speck, which has no centreline."""
        counts = [len(vessel.radius) for vessel in self.vessels]
        rows = np.concatenate([branch.rows for branch in self.branches])
        step_of_row = np.full(sum(counts), -1)
        for end in (1, 0):
            step_of_row[rows[self._starts + end]] = np.arange(len(self._starts))
        step = np.full(len(self.lumen.points), -1)
        for vessel, offset in zip(self.vessels, np.cumsum(counts) - counts, strict=True):
            step[vessel.voxels] = step_of_row[offset + vessel.voxel_point]
        return step

    @cached_property
    def _starts(self) -> np.ndarray:
        """Where each step starts, among the points of all branches."""
        return np.arange(len(self.branch_of_step)) + self.branch_of_step
