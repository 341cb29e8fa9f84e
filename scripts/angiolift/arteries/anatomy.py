"""What anatomy allows: the network's chances become names that hang together."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from angiolift.arteries.features import Look
from angiolift.arteries.graph import Sections, connected_parts
from angiolift.arteries.network import BOTH_ACAS, CLASSES
from angiolift.artery_values import ARTERIES, NOT_CEREBRAL, OTHER, VALUE_OF, values_of

_NEVER = 1e3
# How far each kind may stray over the midline, in mm. A vertebral artery can wind well across it.
_STRAYING_MM = {"ICA": 0, "MCA": 0, "Pcom": 2, "PCA": 5, "ACA": 10, "VA": 18}
_HIGHEST_MM = {"ICA": 15, "BA": 15, "VA": 0, "Pcom": 15, "Acom": 30}  # above the circle
_LARGEST_BRAIN_MM = np.array([[-82, -120, -np.inf], [82, 85, 105]])  # the trunks come up from the neck
_USUAL_UNION_MM = -30  # most vertebral arteries join above this height
_JOINTS = "ICA-MCA ICA-ACA MCA-ACA ICA-Pcom Pcom-PCA BA-PCA BA-VA ACA-Acom ICA-other BA-other VA-other"
_BRIDGES = {
    "R-Pcom": ([VALUE_OF["R-ICA"]], [VALUE_OF["R-PCA"]]),
    "L-Pcom": ([VALUE_OF["L-ICA"]], [VALUE_OF["L-PCA"]]),
    "Acom": ([VALUE_OF["R-ACA"], BOTH_ACAS], [VALUE_OF["L-ACA"], BOTH_ACAS]),
}
_BRIDGE_GAP_MM = 3.5  # between centrelines, so hardly any between walls
# What a change of name costs, in the units of a section's log chance.
_JOINT_COST, _TOUCH_COST, _MID_BRANCH_FACTOR = 0.5, 2, 2.5
_ROUNDS = 8
_FIT_MM, _LOOSE_FIT_MM = 3.5, 10  # heads fit to about 2 mm, and necks to over 15


def _change_costs() -> np.ndarray:
    costs = np.full((len(CLASSES), len(CLASSES)), _TOUCH_COST, dtype=np.float32)
    joints = [set(joint.split("-")) for joint in _JOINTS.split()]
    for row, one in enumerate(ARTERIES.values()):
        for column, other in enumerate(ARTERIES.values()):
            if {one.kind, other.kind} in joints and {one.side, other.side} != {"right", "left"}:
                costs[row, column] = _JOINT_COST
    acas = np.isin(CLASSES, [VALUE_OF["R-ACA"], VALUE_OF["L-ACA"], VALUE_OF["Acom"]])
    costs[acas, -1] = costs[-1, acas] = _JOINT_COST / 2  # the last class is BOTH_ACAS
    np.fill_diagonal(costs, 0)
    return costs


_CHANGE_COSTS = _change_costs()


def decode(look: Look, log_chances: np.ndarray) -> np.ndarray:
    """The value of each section."""
    sections = look.sections
    costs = -log_chances * np.clip(sections.length / 5, 0.4, 2)[:, None]
    is_beyond = ((look.position < _LARGEST_BRAIN_MM[0]) | (look.position > _LARGEST_BRAIN_MM[1])).any(axis=1)
    costs[np.ix_(is_beyond, CLASSES != NOT_CEREBRAL)] = _NEVER
    for column, artery in enumerate(ARTERIES.values()):
        costs[look.position[:, 2] > _HIGHEST_MM.get(artery.kind, np.inf), column] = _NEVER
        if artery.side:
            outward = look.position[:, 0] * (1 if artery.side == "right" else -1)
            costs[outward < -_STRAYING_MM[artery.kind], column] = _NEVER
    costs = _with_neighbours(sections, costs.astype(np.float32))
    values = CLASSES[costs.argmin(axis=1)]
    if not np.isin(values_of("VA"), values).any():  # no union marks where a lone one becomes the basilar
        is_low = (values == VALUE_OF["BA"]) & (look.position[:, 2] < _USUAL_UNION_MM)
        is_va = np.isin(CLASSES, values_of("VA"))
        values[is_low] = CLASSES[is_va][costs[is_low][:, is_va].sum(axis=0).argmin()]
    costs[:, np.isin(CLASSES, [VALUE_OF[name] for name in _BRIDGES])] = np.inf
    for name, banks in _BRIDGES.items():
        loose = _loose_parts(sections, values, VALUE_OF[name], banks)
        values[loose] = OTHER if name != "Acom" else CLASSES[costs[loose].argmin(axis=1)]
    return values


def is_head(look: Look, values: np.ndarray, misfit_mm: float) -> bool:
    """Whether several main arteries are there, and agree on how the head lies."""
    length = np.bincount(values, look.sections.length, CLASSES.max())
    kinds = [kind for kind in ("ICA", "MCA", "ACA", "PCA", "BA", "VA") if length[values_of(kind)].max() > 8]
    # A slab above the circle has no sharp landmark, but its two wide trees tell the sides.
    has_both_trees = length[values_of("MCA")].min() > 100
    return len(kinds) >= 3 and misfit_mm < (_LOOSE_FIT_MM if has_both_trees else _FIT_MM)


def _with_neighbours(sections: Sections, costs: np.ndarray) -> np.ndarray:
    """Each name's cost, given the best names of the rest (min-sum belief propagation).

    The point where sections meet has a name too, and each of them pays for differing from it.
    """
    points, point = np.unique(sections.ends.T.ravel(), return_inverse=True)
    count = len(costs)
    gather = csr_array((np.ones(2 * count, np.float32), (point, np.arange(2 * count))))
    factor = np.where(sections.graph.degree[points] == 2, _MID_BRANCH_FACTOR, 1).astype(np.float32)[point]
    changes = _CHANGE_COSTS[:, :, None] * factor

    def passed(message: np.ndarray) -> np.ndarray:
        return (
            (np.ascontiguousarray((message - message.min(axis=1, keepdims=True)).T)[:, None] + changes)
            .min(axis=0)
            .T
        )

    heard = np.zeros((2 * count, len(CLASSES)), np.float32)
    for _ in range(_ROUNDS):
        told = passed(np.vstack([costs + heard[count:], costs + heard[:count]]))
        heard = passed((gather @ told)[point] - told)
    return costs + heard[:count] + heard[count:]


def _loose_parts(
    sections: Sections, values: np.ndarray, value: int, banks: tuple[list[int], ...]
) -> np.ndarray:
    """The sections of a communicating artery, in parts that do not reach both arteries that it joins."""
    graph, own = sections.graph, np.flatnonzero(values == value)
    if not len(own):
        return own
    part = connected_parts(sections.ends[own], len(graph.points))
    ends, is_joined = graph.points[sections.ends[own].ravel()], np.ones(len(own), dtype=bool)
    for bank in banks:
        gap = cdist(ends, graph.middle[np.isin(values, bank)[sections.of_step]]).min(axis=1, initial=np.inf)
        is_joined &= np.isin(part, part.repeat(2)[gap < _BRIDGE_GAP_MM])
    return own[~is_joined]
