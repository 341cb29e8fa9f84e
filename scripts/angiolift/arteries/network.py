"""A small transformer over sections of vessel. It runs on NumPy arrays, and trains on torch tensors."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from angiolift.arteries.features import FEATURES
from angiolift.artery_values import ARTERIES

BOTH_ACAS = 101  # where the two touch along their length, and so share one centreline
CLASSES = np.array([*ARTERIES, BOTH_ACAS])
HEADS = 4
_SHIFT_UNIT_MM = 10


class Answer(NamedTuple):
    """One row for each section."""

    logits: Any  # of CLASSES
    shift: Any  # from where it was shown to where it lies in the head's frame, in mm
    log_error: Any  # that is expected of the shift


def weight_shapes(width: int, depth: int) -> dict[str, tuple[int, int]]:
    layer = {
        "ask": (width, 3 * width),
        "mix": (width, width),
        "up": (width, 2 * width),
        "down": (2 * width, width),
    }
    layers = {f"{name}{index}": shape for index in range(depth) for name, shape in layer.items()}
    return {
        "read": (FEATURES, 2 * width),
        "embed": (2 * width, width),
        **layers,
        "out": (width, len(CLASSES) + 4),
    }


def _attend(query: np.ndarray, key: np.ndarray, value: np.ndarray, nearness: np.ndarray) -> np.ndarray:
    scores = (query * query.shape[-1] ** -0.5) @ key.swapaxes(1, 2)
    scores += nearness
    scores -= scores.max(axis=-1, keepdims=True)
    np.exp(np.maximum(scores, -60, out=scores), out=scores)  # denormal numbers are slow
    return scores @ value / scores.sum(axis=-1, keepdims=True)


def _normalise(state: np.ndarray) -> np.ndarray:
    return state / np.sqrt(np.vecdot(state, state)[:, None] / state.shape[1] + 1e-6)


def run_network(
    weights: Mapping[str, Any],
    features: Any,
    nearness: Any,
    attend: Callable[..., Any] = _attend,
    normalise: Callable[[Any], Any] = _normalise,
    rectify: Callable[[Any], Any] = lambda state: np.maximum(state, 0),
) -> Answer:
    """Training gives torch's own fused kernels for the three functions."""
    state = rectify(features @ weights["read"]) @ weights["embed"]
    for index in range(sum(name.startswith("ask") for name in weights)):
        asked = (normalise(state) @ weights[f"ask{index}"]).reshape(len(state), 3, HEADS, -1)
        heard = attend(*asked.swapaxes(0, 1).swapaxes(1, 2), nearness).swapaxes(0, 1)
        state = state + heard.reshape(state.shape) @ weights[f"mix{index}"]
        state = state + rectify(normalise(state) @ weights[f"up{index}"]) @ weights[f"down{index}"]
    out = normalise(state) @ weights["out"]
    return Answer(2 * out[:, :-4], _SHIFT_UNIT_MM * out[:, -4:-1], out[:, -1] + 1)
