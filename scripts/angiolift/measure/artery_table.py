"""The measures of each artery."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from angiolift.arteries.voxels import THIN_SEGMENT_MM
from angiolift.artery_values import ARTERIES, NOT_CEREBRAL, OTHER, VALUE_OF, Artery
from angiolift.measure.artery_courses import TRUNKS, ArteryCourse, artery_courses
from angiolift.measure.tracing import Tracing

SEEN, NOT_SEEN, OUTSIDE, TOO_THIN = "seen", "not seen", "outside the scan", "too thin for the voxels"

MEASURED_FROM_VOXELS = 2  # a mask draws every thinner vessel about as wide as this
# Where the right trunks usually lie from the middle of the circle: the top of an ICA or BA, else the middle.
_USUAL_PLACES = {
    **{"ICA": (15, 4, 1), "MCA": (22, 7, 2), "ACA": (8, 6, 3), "PCA": (4, -7, 0)},
    **{"VA": (5, -17, -34), "BA": (0, -8, -1), "Acom": (0, 10, 3), "Pcom": (9, -1, -1)},
}
_VALUES = np.array(list(ARTERIES))


@dataclass
class ArteryMeasures:
    """What was not measured is None, never 0."""

    value: int
    state: str
    length_mm: float | None = None
    volume_mm3: float | None = None
    branch_count: int | None = None
    tortuosity: float | None = None
    trunk: str | None = None  # "M1", "A1" or "P1" for a tree, and otherwise the artery's own kind
    trunk_state: str | None = None
    trunk_length_mm: float | None = None
    trunk_mean_diameter_mm: float | None = None
    trunk_least_diameter_mm: float | None = None
    leaves_scan: bool | None = None  # if so, its length and volume are only of the part inside
    # From its origin along the trunk, and on along its main branch.
    points_ras_mm: np.ndarray = field(default_factory=lambda: np.empty((0, 3)), repr=False)
    radius_mm: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)
    # The trunk's middle, or where that would be. It is empty where nothing tells.
    place_ras_mm: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)

    @property
    def artery(self) -> Artery:
        return ARTERIES[self.value]

    def row(self) -> dict[str, Any]:
        figures = {key: x for key, x in vars(self).items() if not isinstance(x, np.ndarray)}
        measured = {key: round(x, 3) if isinstance(x, float) else x for key, x in figures.items()}
        return {"artery": self.artery.name, "side": self.artery.side, **measured}


def measure_arteries(tracing: Tracing, values: np.ndarray) -> list[ArteryMeasures]:
    """From the voxels' values alone, so that a user's names are measured as the model's are.

    Also gives each of the tracing's branches its artery and segment.
    """
    lumen, courses = tracing.lumen, {}
    if tracing.branches:
        held = _steps_held(tracing, values)
        courses = artery_courses(tracing.graph, dict(zip(ARTERIES, held, strict=True)))
        _name_branches(tracing, held, courses)
    volumes = np.bincount(values, minlength=NOT_CEREBRAL) * tracing.voxel_volume
    leaving = set(values[lumen.distance_to_edge(lumen.points) < lumen.spacing.min() / 2].tolist())
    table = {}
    for value, artery in ARTERIES.items():
        if value == NOT_CEREBRAL:
            continue
        row = table[value] = ArteryMeasures(value, SEEN if volumes[value] else NOT_SEEN)
        row.trunk = None if value == OTHER else TRUNKS.get(artery.kind, artery.kind)
        if volumes[value]:
            row.volume_mm3, row.leaves_scan = float(volumes[value]), value in leaving
        if value in courses:
            _measure_course(row, courses[value], tracing)
        elif volumes[value] and row.trunk == artery.kind:  # a few voxels, as where two ACAs just touch
            row.trunk_state, row.place_ras_mm = TOO_THIN, lumen.points[values == value].mean(axis=0)
    _explain_unseen(table, tracing)
    return list(table.values())


def _steps_held(tracing: Tracing, values: np.ndarray) -> np.ndarray:
    """(values, steps) whether a step is of an artery: of that of most voxels beside it, or of both ACAs."""
    step, branch = tracing.step_of_voxel, tracing.branch_of_step
    index = np.zeros(NOT_CEREBRAL + 1, dtype=int)
    index[_VALUES] = np.arange(len(_VALUES))
    cells = (step * len(_VALUES) + index[values])[step >= 0]
    counts = np.bincount(cells, minlength=len(branch) * len(_VALUES)).reshape(len(branch), -1)
    # A branch begins among its parent's voxels. There it keeps the name that it has beyond.
    outside = counts * ~_is_in_fork(tracing)[:, None]
    counts = np.where((np.bincount(branch, outside.sum(axis=1)) > 0)[branch, None], outside, counts)
    has_voxels, steps = np.flatnonzero(counts.any(axis=1)), np.arange(len(branch))
    apart = steps + branch * len(branch)
    counts = counts[
        has_voxels[np.interp(apart, apart[has_voxels], np.arange(len(has_voxels))).round().astype(int)]
    ]
    held = counts.argmax(axis=1) == np.arange(len(_VALUES))[:, None]
    acas = index[[VALUE_OF["R-ACA"], VALUE_OF["L-ACA"]]]
    shares = uniform_filter1d(counts[:, acas] / counts.sum(axis=1, keepdims=True), 5, axis=0)
    held[acas] |= (shares.min(axis=1) > 0.2) & (counts[:, acas].min(axis=1) > 0)
    return held


def _is_in_fork(tracing: Tracing) -> np.ndarray:
    """Which steps lie within the widest vessel at a fork. The middle of a short branch never does."""
    graph, branch = tracing.graph, tracing.branch_of_step
    reach = np.zeros(len(graph.points))
    np.maximum.at(reach, graph.steps.ravel(), 1.3 * graph.radius.repeat(2) + tracing.lumen.voxel_width)
    reach[graph.degree < 3] = 0
    first = np.flatnonzero(np.diff(branch, prepend=-1))
    last = np.append(first[1:], len(branch)) - 1
    total = np.bincount(branch, graph.length)
    along = graph.length.cumsum() - graph.length / 2 - (total.cumsum() - total)[branch]
    head, tail = (
        np.minimum(reach[ends], 0.4 * total) for ends in (graph.steps[first, 0], graph.steps[last, 1])
    )
    return (along < head[branch]) | (along > (total - tail)[branch])


def _name_branches(tracing: Tracing, held: np.ndarray, courses: dict[int, ArteryCourse]) -> None:
    branch, length = tracing.branch_of_step, tracing.graph.length
    most = np.argmax([np.bincount(branch, length * own) for own in held], axis=0)
    for one, value in zip(tracing.branches, _VALUES[most].tolist(), strict=True):
        one.artery = ARTERIES[value].name
    for value, course in courses.items():
        if segment := TRUNKS.get(ARTERIES[value].kind):
            steps = course.trunk_steps()
            for index, in_trunk in enumerate(np.bincount(branch[steps], length[steps]).tolist()):
                if in_trunk > tracing.branches[index].length_mm / 2:
                    tracing.branches[index].segment = segment


def _measure_course(row: ArteryMeasures, course: ArteryCourse, tracing: Tracing) -> None:
    graph, lumen = course.graph, tracing.lumen
    row.length_mm, row.branch_count = float(graph.length.sum()), max(len(course.chords), 1)
    row.tortuosity = row.length_mm / float(course.chords.sum()) if course.chords.any() else None
    row.points_ras_mm, row.radius_mm = graph.points[course.course], course.radius[course.course]
    if len(course.trunk) < 2:
        return
    points, radius, along = graph.points[course.trunk], course.radius[course.trunk], course.along_trunk()
    row.trunk_length_mm, row.place_ras_mm = float(along[-1]), points[len(points) // 2]
    # A vessel looks narrower where it ends, and where the scan's edge cuts it.
    margin = 2 * np.median(radius)
    is_whole = (np.minimum(along, along[-1] - along) > margin) & (lumen.distance_to_edge(points) > margin)
    diameter = 2 * (radius[is_whole] if is_whole.any() else radius)
    row.trunk_state = SEEN if diameter.mean() >= MEASURED_FROM_VOXELS * lumen.voxel_width else TOO_THIN
    if row.trunk_state == SEEN:
        row.trunk_mean_diameter_mm = float(diameter.mean())
        row.trunk_least_diameter_mm = float(diameter.min())


def _explain_unseen(table: dict[int, ArteryMeasures], tracing: Tracing) -> None:
    """Say of each trunk that is not seen whether the scan could have shown it."""
    lumen = tracing.lumen
    rows = [row for row in table.values() if row.trunk]
    usual = {
        row.value: np.multiply(_USUAL_PLACES[row.artery.kind], [-1 if row.artery.side == "left" else 1, 1, 1])
        for row in rows
    }
    shifts = [
        (row.points_ras_mm[-1] if row.trunk in ("ICA", "BA") else row.place_ras_mm) - usual[row.value]
        for row in rows
        if row.trunk_length_mm and row.trunk != "VA"
    ]
    basilar, lowest = table[VALUE_OF["BA"]], lumen.points[:, 2].min()

    def room_at(place: np.ndarray) -> float:
        """A resampled slab is padded, so the scan also ends where all vessels do."""
        return min(float(lumen.distance_to_edge(place)), place[2] - lowest)

    for row in rows:
        if row.trunk_state:
            continue
        if not shifts:
            is_outside = any(other.leaves_scan for other in rows)
        elif row.trunk == "VA" and basilar.trunk_length_mm:  # they begin where it ends, however the head lies
            row.place_ras_mm = basilar.points_ras_mm[0]
            is_outside = room_at(row.place_ras_mm) < 2 * basilar.radius_mm.max()
        else:
            row.place_ras_mm = np.median(shifts, axis=0) + usual[row.value]
            is_outside = room_at(row.place_ras_mm) < 1
        could_hide = row.trunk in ("Acom", "Pcom", "A1", "P1") and lumen.voxel_width > THIN_SEGMENT_MM
        row.trunk_state = OUTSIDE if is_outside else TOO_THIN if could_hide else NOT_SEEN
        if row.state != SEEN:
            row.state = row.trunk_state
