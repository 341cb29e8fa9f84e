"""From a graph of vessels to their names. The network first finds how the head lies, and then names."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from nibabel.affines import apply_affine
from scipy.special import log_softmax

from angiolift.arteries.anatomy import decode, is_head
from angiolift.arteries.features import Look, rough_frame
from angiolift.arteries.frame import fit_rigid
from angiolift.arteries.graph import VesselGraph
from angiolift.arteries.network import CLASSES, run_network
from angiolift.files import BUNDLE_ROOT

WEIGHTS = BUNDLE_ROOT / "models" / "arteries" / "model.npz"
_MOST_REFINEMENTS = 3
_SETTLED_MM, _LEVER_MM = 4, 20  # a frame has settled when points this far from its origin move no more
Weights = Mapping[str, np.ndarray]


@dataclass
class Names:
    values: np.ndarray  # of each step; one of the network's CLASSES
    frame: np.ndarray  # from RAS to the head's frame


@cache
def shipped_weights() -> Weights:
    with np.load(WEIGHTS) as stored:
        return {name: weight.astype(np.float32) for name, weight in stored.items()}


def name_graph(graph: VesselGraph, is_oriented: bool = True) -> Names | None:
    """None if it is no head. Without an orientation, front and top are found, but left is a guess."""
    weights, start = shipped_weights(), rough_frame(graph)
    flips = [(1, 1)] if is_oriented else [(1, 1), (-1, 1), (1, -1), (-1, -1)]
    guesses = [_find_frame(weights, graph, np.diag([1, y, z, 1]) @ start) for y, z in flips]
    frame, misfit = min(guesses, key=lambda guess: guess[1])

    look = Look(graph, frame, rough=False)
    logits, times = np.zeros((len(look.position), len(CLASSES))), np.zeros((len(look.position), 1))
    for rows in look.groups():
        logits[rows] += run_network(weights, look.features[rows], look.nearness(rows)).logits
        times[rows] += 1
    values = decode(look, log_softmax(logits / times, axis=1))
    return Names(values[look.sections.of_step], frame) if is_head(look, values, misfit) else None


def _find_frame(weights: Weights, graph: VesselGraph, start: np.ndarray) -> tuple[np.ndarray, float]:
    frame, misfit = _refined(weights, graph, start, rough=True)
    for _ in range(_MOST_REFINEMENTS):
        before, (frame, misfit) = frame, _refined(weights, graph, frame, rough=False)
        change = frame @ np.linalg.inv(before) - np.eye(4)
        if np.linalg.norm(change * [_LEVER_MM, _LEVER_MM, _LEVER_MM, 1]) < _SETTLED_MM:
            break
    return frame, misfit


def _refined(
    weights: Weights, graph: VesselGraph, frame: np.ndarray, rough: bool
) -> tuple[np.ndarray, float]:
    """A better frame, from where the network says that each landmark lies, and how far they disagree."""
    look = Look(graph, frame, rough)
    rows = look.landmarks()
    answer = run_network(weights, look.features[rows], look.nearness(rows))
    position, trust = look.position[rows], np.exp(-2 * answer.log_error)
    change = fit_rigid(position, position + answer.shift, trust)
    misfit = np.linalg.norm(apply_affine(change, position) - position - answer.shift, axis=1)
    return change @ frame, float(np.average(misfit + np.exp(answer.log_error), weights=trust))
