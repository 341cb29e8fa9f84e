"""The traced artery graphs, as they are stored and in the head's frame."""

import gzip
import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from angiolift.arteries.frame import fit_rigid
from angiolift.arteries.training.sketch import UNKNOWN
from angiolift.artery_values import OTHER, VALUE_OF

_LANDMARKS = ["BA", *(f"{side}-{kind}" for kind in ("ICA", "M1", "M2", "A2", "P2") for side in "LR")]
_LANDMARK_REACH_MM = 45  # every scan covers this much, so its field of view does not move a landmark


@dataclass
class Traced:
    """An edge joins two forks, and has no course."""

    nodes: np.ndarray  # (n, 3)
    edges: np.ndarray  # (e, 2)
    length: np.ndarray
    radius: np.ndarray
    names: np.ndarray  # such as "L-M1"; "none" is unlabelled

    @cached_property
    def values(self) -> np.ndarray:
        return np.array([_value_of(name) for name in self.names])


def _value_of(name: str) -> int:
    if name.endswith("OA"):
        return OTHER
    return VALUE_OF.get(re.sub(r"([MAP])[12]$", r"\1CA", name), UNKNOWN)


def read_graphs(path: Path) -> list[Traced]:
    with gzip.open(path) as lines:
        graphs = [json.loads(line) for line in lines]
    return [
        Traced(
            np.array([node["ras_mm"] for node in graph["nodes"]]),
            np.array([edge["nodes"] for edge in graph["edges"]]),
            np.array([edge["length_mm"] for edge in graph["edges"]]),
            np.maximum([edge["radius_mm"] for edge in graph["edges"]], 0.3),
            np.array([edge["name"] for edge in graph["edges"]]),
        )
        for graph in graphs
    ]


def in_head_frame(graphs: list[Traced]) -> list[Traced]:
    """Each graph laid on the mean of all, made symmetric. One that lacks a landmark is left out."""
    marked = [(graph, marks) for graph in graphs if (marks := _landmarks(graph)) is not None]
    mean = np.mean([marks - marks[:3].mean(axis=0) for _, marks in marked], axis=0)
    other_side = [0, *(index + (1 if index % 2 else -1) for index in range(1, len(_LANDMARKS)))]
    mean = (mean + mean[other_side] * [-1, 1, 1]) / 2
    weights = np.array([4 if name[-1] != "2" else 1 for name in _LANDMARKS])
    return [
        replace(graph, nodes=apply_affine(fit_rigid(marks, mean, weights), graph.nodes))
        for graph, marks in marked
    ]


def _landmarks(graph: Traced) -> np.ndarray | None:
    """The tips of the basilar and carotid arteries, and the middle of each tree's nearer part."""
    if not np.isin(_LANDMARKS, graph.names).all():
        return None
    ends = [graph.nodes[graph.edges[graph.names == name]] for name in _LANDMARKS]
    tips = np.array([max(edges.reshape(-1, 3), key=lambda node: node[2]) for edges in ends[:3]])
    middles = []
    for edges in ends[3:]:
        points = np.linspace(edges[:, 0], edges[:, 1], 9)
        near = np.linalg.norm(points - tips.mean(axis=0), axis=-1) < _LANDMARK_REACH_MM
        if not near.any():
            return None
        chords = np.linalg.norm(edges[:, 0] - edges[:, 1], axis=1)
        middles.append(np.average(points, (0, 1), near * chords))
    return np.vstack([tips, middles])
