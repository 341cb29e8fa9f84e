"""An endless stream of examples for the network."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine

from angiolift.arteries.features import Look, rough_frame
from angiolift.arteries.graph import VesselGraph
from angiolift.arteries.network import CLASSES
from angiolift.arteries.training.heads import as_traced, draw_head, draw_no_head
from angiolift.arteries.training.masks import as_masked, in_field_of_view, random_turn, varied
from angiolift.arteries.training.sketch import Scene
from angiolift.arteries.training.traced import Traced, in_head_frame

_USES_OF_A_DRAWING = 40  # drawing a head takes as long as ten examples
_FEWEST_STEPS = 12


class Example(NamedTuple):
    features: np.ndarray
    nearness: np.ndarray
    shares: np.ndarray  # of each section's length in each class, times its weight in the loss
    shift: np.ndarray  # NaN in what is no head


def examples(graphs: list[Traced], seed: int) -> Iterator[Example]:
    rng, graphs = np.random.default_rng(seed), in_head_frame(graphs)
    plain = [as_traced(graph) for graph in graphs]
    drawn: list[Scene] = []
    while True:
        if len(drawn) < 4 or rng.random() < 1 / _USES_OF_A_DRAWING:
            drawn = [*drawn[-150:], draw_head(graphs[rng.integers(len(graphs))], rng)]
        kind, tilt = rng.random(), random_turn(rng, np.array([18, 8, 9]), pitch=-8)
        if kind < 0.04:
            yield _example(draw_no_head(rng), np.eye(4), rng, is_head=False)
        elif kind < 0.2:
            yield _example(varied(plain[rng.integers(len(plain))], rng), tilt, rng)
        else:
            scene = varied(drawn[rng.integers(len(drawn))], rng)
            scene = as_masked(scene.only(in_field_of_view(scene, tilt, rng)), rng)
            if len(scene.value) >= _FEWEST_STEPS:
                yield _example(scene, tilt, rng)


def _example(scene: Scene, tilt: np.ndarray, rng: np.random.Generator, is_head: bool = True) -> Example:
    graph = scene.graph
    if rough := rng.random() < 0.3:
        frame = rough_frame(VesselGraph(apply_affine(tilt, graph.points), graph.steps, graph.radius)) @ tilt
        frame[:3, 3] += rng.normal(0, [4, 6, 10])
    else:
        error = rng.choice([0.6, 1, 2.5], p=[0.5, 0.35, 0.15])
        frame = random_turn(rng, error * np.array([5, 2.5, 2.5]))
        frame[:3, 3] = error * rng.normal(0, [1.3, 2.5, 2.5])
    look = Look(graph, frame, rough)
    sections, groups = look.sections, look.groups()
    rows = look.landmarks() if rough or rng.random() < 0.2 else groups[rng.integers(len(groups))]
    shares = np.column_stack([sections.mean(scene.value == value) for value in CLASSES])
    at_circle = np.linalg.norm(sections.middle, axis=1) < 22
    weight = np.clip(sections.radius, 0.7, 2) * (1 + (at_circle & (not rough)))
    shift = sections.middle - look.position if is_head else np.full_like(look.position, np.nan)
    return Example(look.features[rows], look.nearness(rows), (shares * weight[:, None])[rows], shift[rows])
