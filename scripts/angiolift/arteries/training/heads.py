"""A whole head drawn round a traced graph: courses, neck, small arteries, veins, scalp and stray bits."""

from itertools import product

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from angiolift.arteries.training import atlas
from angiolift.arteries.training.masks import random_turn
from angiolift.arteries.training.sketch import UNKNOWN, Scene, Sketch, evenly
from angiolift.arteries.training.traced import Traced
from angiolift.artery_values import ARTERIES, NOT_CEREBRAL, OTHER, VALUE_OF, values_of

_SIDES = {"R": np.array([1, 1, 1]), "L": np.array([-1, 1, 1])}
_GUIDES = {
    VALUE_OF.get(f"{side}-{kind}", VALUE_OF["BA"]): evenly(guide * mirror)
    for kind, guide in atlas.GUIDES.items()
    for side, mirror in _SIDES.items()
}
_TREES = values_of("MCA", "ACA", "PCA")
_DISTAL_BRANCHES = {"MCA": 8, "ACA": 6, "PCA": 4}  # in each of two generations


def as_traced(traced: Traced) -> Scene:
    """The graph as it is, with straight edges. Each edge is one line."""
    sketch = Sketch(np.random.default_rng(0), traced.nodes)
    for ends, radius, value in zip(traced.edges, traced.radius, traced.values, strict=True):
        sketch.add(evenly(traced.nodes[ends]), (radius, radius), value, "traced", *ends)
    return sketch.scene()


def draw_head(traced: Traced, rng: np.random.Generator) -> Scene:
    """`traced` is in the head's frame."""
    head = _Head(traced, rng)
    head.draw_traced()
    head.draw_neck()
    head.draw_communicating()
    head.draw_atlas()
    head.draw_cortical_veins()
    head.draw_distal_branches()
    head.draw_spurs()
    head.draw_bits()
    head.draw_cap()
    return head.scene()


def draw_no_head(rng: np.random.Generator) -> Scene:
    """Tubes and trees: upright and side by side as in a neck, or lying anyhow."""
    sketch = Sketch(rng, np.empty((0, 3)))
    upright, size, bend = rng.random() < 0.4, rng.uniform(25, 130), rng.uniform(0, 0.5) * rng.random()
    growing = []
    for _ in range(rng.integers(1, 9)):
        heading = np.array([0, 0, 1]) + rng.normal(0, 0.1 if upright else 9, 3)
        start = rng.normal(0, 18, 3) - heading / np.linalg.norm(heading) * size / 2
        radius = rng.uniform(0.8, 3.8)
        rows = sketch.add(
            sketch.wander(start, heading, size, bend), (radius, 0.8 * radius), NOT_CEREBRAL, "traced"
        )
        growing.append((rows, radius, heading / np.linalg.norm(heading)))
    for _ in range(int(rng.uniform(0, 9) ** 2)):
        rows, radius, heading = growing[rng.integers(len(growing))]
        row, radius = rng.choice(rows), max(0.4, radius * rng.uniform(0.4, 0.95))
        heading = heading / np.linalg.norm(heading) + rng.normal(0, 0.6, 3)
        course = sketch.wander(sketch.points[row], heading, size * rng.uniform(0.1, 0.6), bend + 0.1)
        growing.append(
            (sketch.add(course, (radius, 0.8 * radius), NOT_CEREBRAL, "traced", row), radius, heading)
        )
    return sketch.scene()


class _Head(Sketch):
    def __init__(self, traced: Traced, rng: np.random.Generator) -> None:
        super().__init__(rng, traced.nodes)
        self.traced = traced
        self.rows: dict[str, np.ndarray] = {}  # the points of each vessel, by name
        # This skull against the atlas's: as wide as its trees, and of its own length, height and pitch.
        width = np.abs(traced.nodes[traced.edges[np.isin(traced.values, _TREES)], 0]).max() + 2
        size = [np.clip(width / atlas.BRAIN_RADII[0], 0.92, 1.12), *rng.normal([1, 0.97], [0.045, 0.06])]
        self.skull = random_turn(rng, np.array([4, 1, 1]))[:3, :3] * size
        self._to_atlas = np.linalg.inv(self.skull)

    def draw_traced(self) -> None:
        traced = self.traced
        # Unlabelled edges are left out but where they link labelled ones: drawn vessels take their place.
        labelled = np.isin(traced.edges, traced.edges[traced.values != UNKNOWN]).all(axis=1)
        for index in np.flatnonzero(labelled):
            ends, value, radius = traced.edges[index], traced.values[index], traced.radius[index]
            course = self._course(traced.nodes[ends], traced.length[index], _GUIDES.get(value))
            self._keep(
                ARTERIES[value].name if value else "none",
                self.add(course, (radius, radius), value, "traced", *ends),
            )

    def draw_neck(self) -> None:
        for name in ("BA", "R-VA", "L-VA", "R-ICA", "L-ICA"):
            rows = self.rows.get(name, self.rows["BA"])
            row, guide = rows[self.points[rows, 2].argmin()], _GUIDES[VALUE_OF[name]]
            onward = guide[guide[:, 2] < self.points[row, 2] - 1] if name in self.rows else guide[1:]
            if len(onward) < 2 or (name == "BA" and {"R-VA", "L-VA"} & set(self.rows)):
                continue
            course = self._from(row, evenly(np.vstack([onward[0] + [0, 0, 2], onward])), 3, 30)
            radius = self.rng.uniform(*((1.9, 2.8) if "ICA" in name else (1.0, 2.1)))
            self._keep(name, self.add(course, (radius, 1.1 * radius), VALUE_OF[name], "traced", row))

    def draw_atlas(self) -> None:
        for name, vessel in atlas.VESSELS.items():
            points, turn = vessel.points, np.eye(3) if vessel.group == "small" else self.skull
            for side in _SIDES if points[:, 0].any() else [""]:
                course, row = evenly(points * _SIDES.get(side, 1)) @ turn.T, -1
                if vessel.value == OTHER or vessel.group == "deep":
                    course = course[: max(4, int(len(course) * self.rng.uniform(0.4, 1.5)))]
                if self.rng.random() > vessel.chance:
                    continue
                parent = self.rows.get(f"{side}-{vessel.parent}", self.rows.get(vessel.parent))
                if parent is None:
                    course += self.wiggle(len(course), vessel.spread / 2) + self.rng.normal(
                        0, vessel.spread / 2, 3
                    )
                else:
                    if "SCA" in name and vessel.parent == "BA":  # just under the tip, wherever that is
                        tip = self.points[parent[self.points[parent, 2].argmax()]]
                        course += tip - atlas.GUIDES["BA"][0]
                    row = self._nearest(parent, course[0])
                    course = self._from(row, course, vessel.spread, 15)
                scale = self.rng.lognormal(0, 0.2)
                radii = (scale * vessel.radii[0], scale * vessel.radii[1])
                self._keep(
                    f"{side}-{name}".lstrip("-"), self.add(course, radii, vessel.value, vessel.group, row)
                )

    def draw_cortical_veins(self) -> None:
        """They run from the sinuses over the cortex. Often only a stretch of one shows."""
        for name, count in (("sagittal sinus", 18), ("R-transverse sinus", 2), ("L-transverse sinus", 2)):
            is_sagittal = count > 2
            for row in self.rng.choice(self.rows[name][15:] if is_sagittal else self.rows[name][8:30], count):
                heading = np.array([self.rng.choice([-1, 1]), 0.4, -0.4] if is_sagittal else [0, 0.7, 1])
                course = self._on_shell(
                    self.wander(self.points[row], heading, self.rng.uniform(15, 120), 0.2)
                )
                course = course[: max(3, np.count_nonzero(course[:, 2] > 0) if is_sagittal else 25)]
                radius, first = (
                    self.rng.uniform(0.6, 1.4),
                    self.rng.integers(len(course) - 2) * self.rng.integers(2),
                )
                self.add(
                    course[first:], (radius, 0.7 * radius), NOT_CEREBRAL, "surface", -1 if first else row
                )

    def draw_distal_branches(self) -> None:
        """The graphs stop 60 mm above the circle, and lack the arteries under the lobes."""
        for value, _ in product(_TREES, range(2)):
            artery = ARTERIES[value]
            rows = self.rows[artery.name]
            distance = np.linalg.norm(self.points[rows], axis=1)
            far = rows[distance >= np.quantile(distance, 0.55)]
            for row in (*self.rng.choice(far, _DISTAL_BRANCHES[artery.kind]), *self.rng.choice(rows, 2)):
                start = self.points[row]
                heading = (start - [0, -10, 0]) / 50 + self.rng.normal(0, 0.45, 3)
                course = self.wander(start, heading, self.rng.uniform(8, 55))
                if artery.kind == "ACA":  # it keeps to its side of the fissure until it comes out on top
                    freedom = np.where(self._depth(course) < 14, 0.9, 0.2)
                    outward = np.cumsum(freedom * abs(np.diff(course[:, 0], prepend=start[0])))
                    course[:, 0] = start[0] + (outward if artery.side == "right" else -outward)
                is_out = self._depth(course) < np.where(course[:, 2] > 45, 6, 1)  # on top, only veins show
                course = course[: max(3, is_out.argmax())] if is_out.any() else course
                radius = self.rng.uniform(0.45, 0.85)
                self._keep(artery.name, self.add(course, (radius, 0.8 * radius), value, "distal", row))

    def draw_communicating(self) -> None:
        """The graphs leave many thin ones out."""
        for name, joined, places in atlas.COMMUNICATING:
            if name not in self.rows and self.rng.random() < 0.4:
                ends = [
                    self._nearest(self.rows[artery], place + self.rng.normal(0, 1.3, 3))
                    for artery, place in zip(joined, places, strict=True)
                ]
                if ends[0] != ends[1]:
                    course, radius = evenly(self.points[ends]), self.rng.uniform(0.45, 0.9)
                    course += self.wiggle(len(course), 0.15 * len(course))
                    self.add(course, (radius, radius), VALUE_OF[name], "traced", *ends)

    def draw_cap(self) -> None:
        """Bright fat that a mask took for vessel is traced as a thicket."""
        top = atlas.BRAIN_CENTRE + atlas.BRAIN_RADII * np.append(self.rng.normal(0, 0.3, 2), 1.08)
        rows = self.add(evenly(np.array([top, top + 3]) @ self.skull.T), (1, 1), NOT_CEREBRAL, "cap")
        for radius in self.rng.uniform(0.6, 2, 70):
            row = self.rng.choice(rows)
            course = self.wander(self.points[row], self.rng.normal(0, [1, 1, 0.2]), self.rng.uniform(5, 35))
            rows = np.append(
                rows, self.add(self._on_shell(course), (radius, radius), NOT_CEREBRAL, "cap", row)
            )

    def draw_spurs(self) -> None:
        """Tracing finds stubs and loops on wide, flat or lumpy vessels, and in aneurysms."""
        for name, count, group in (
            *(("sagittal sinus", 8, "sinus"), ("straight sinus", 2, "deep")),
            *((f"{side}-transverse sinus", 4, "lateral") for side in _SIDES),
            *((f"{side}-{kind}", 1, "distal") for side in _SIDES for kind in ("ICA", "VA")),
        ):
            rows = self.rows.get(name, np.empty(0, dtype=int))
            for index in self.rng.integers(
                len(rows) or 1, size=self.rng.integers(count + 1) * bool(len(rows))
            ):
                course = self.wander(
                    self.points[rows[index]], self.rng.normal(size=3), self.rng.uniform(2, 7)
                )
                end = rows[index - 3] if count > 1 and index > 3 and self.rng.random() < 0.4 else -1
                radius = self.rng.uniform(0.7, 1.8)
                self.add(course, (radius, radius), VALUE_OF.get(name, NOT_CEREBRAL), group, rows[index], end)

    def draw_bits(self) -> None:
        """Loose pieces: in the brain they are of the nearest tree, and outside it of no cerebral artery."""
        known = self.scene()
        known = known.only(np.isin(known.value, [*_TREES, OTHER]))
        nearest = KDTree(known.graph.middle)
        starts = self.rng.uniform([-85, -115, -85], [85, 85, 105], (700, 3))
        depth = self._depth(starts)
        distance, step = nearest.query(starts)
        for index in np.flatnonzero((depth > np.where(starts[:, 2] > 45, 6, 1)) & (distance < 22))[:60]:
            course = self.wander(starts[index], self.rng.normal(size=3), 3 + self.rng.exponential(9))
            in_cerebellum = starts[index, 2] < -17 and starts[index, 1] < -25
            radius = self.rng.uniform(0.4, 0.8)
            self.add(course, (radius, radius), OTHER if in_cerebellum else known.value[step[index]], "bits")
        for index in np.flatnonzero((depth < -2) & (depth > np.where(starts[:, 2] < 0, -45, -18)))[:90]:
            course = self.wander(starts[index], self.rng.normal(size=3), 3 + self.rng.exponential(12))
            course = self._on_shell(course) if starts[index, 2] > 0 else course
            radius = 0.8 * self.rng.lognormal(0, 0.35)
            rows = self.add(course, (radius, radius), NOT_CEREBRAL, "scalp")
            for fork in self.rng.integers(len(rows), size=self.rng.choice([0, 0, 0, 1, 3])):
                twig = self.wander(course[fork], self.rng.normal(size=3), self.rng.uniform(3, 14))
                self.add(self._on_shell(twig), (radius, radius), NOT_CEREBRAL, "scalp", rows[fork])

    def _nearest(self, rows: np.ndarray, place: np.ndarray) -> int:
        return rows[np.linalg.norm(self.points[rows] - place, axis=1).argmin()]

    def _keep(self, name: str, rows: np.ndarray) -> None:
        self.rows[name] = np.append(self.rows.get(name, rows[:0]), rows)

    def _course(self, ends: np.ndarray, length: float, guide: np.ndarray | None) -> np.ndarray:
        """A way of about this length between two forks, bent as the guide is between them."""
        course = ends
        if guide is not None:
            first, last = cdist(ends, guide).argmin(axis=1)
            if abs(first - last) > 2:
                part = guide[np.linspace(first, last, abs(first - last) + 1).round().astype(int)]
                bend = part - np.linspace(part[0], part[-1], len(part))
                course = np.linspace(ends[0], ends[1], len(part)) + bend * self.rng.uniform(0.7, 1.2)
        drawn = np.linalg.norm(np.diff(course, axis=0), axis=1).sum()
        course = evenly(course)
        wiggle = self.wiggle(len(course), min(6, np.sqrt(max(length**2 - drawn**2, 0)) / 14))
        if guide is not None:
            wiggle[:, 0] *= np.minimum(1, (1 + np.abs(course[:, 0])) / 12)  # the midline holds it
        return evenly(course + wiggle)

    def _from(self, row: int, course: np.ndarray, spread: float, fading_steps: float) -> np.ndarray:
        """A typical course, varied, and pulled to start at a point."""
        index = np.arange(len(course))[:, None]
        drift = self.rng.normal(0, spread, 3) * index / len(course) + self.wiggle(len(course), spread / 2, 6)
        return course + drift + (self.points[row] - course[0]) * np.exp(-index / fading_steps)

    def _on_shell(self, course: np.ndarray) -> np.ndarray:
        """The course, kept as far out from the brain's centre as its start is."""
        scaled = (course @ self._to_atlas.T - atlas.BRAIN_CENTRE) / atlas.BRAIN_RADII
        reach = np.linalg.norm(scaled, axis=1, keepdims=True)
        return (atlas.BRAIN_CENTRE + scaled * (reach[0] / reach) * atlas.BRAIN_RADII) @ self.skull.T

    def _depth(self, points: np.ndarray) -> np.ndarray:
        return atlas.brain_depth(points @ self._to_atlas.T)
