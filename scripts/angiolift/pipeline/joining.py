"""Faint vessels come in pieces. Join those that doubtful voxels link, and drop loose specks and lumps."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array, csgraph

from angiolift.networks.lift.sparse import Neighbourhood, in_batch
from angiolift.pipeline.lumps import EVERY, LEAST_SURENESS, lumps_among

_DOUBTFUL = -4.0  # A lower logit links nothing.
_LONGEST_LINK = 24.0  # Each voxel of a link costs 1, and what its logit lacks of 0.
_LEAST_EVIDENCE = 12.0  # The sum of a piece's logits. A speck of a few unsure voxels has less.
_JUST = 0.05  # So that a threshold other than one half undoes these changes.
_CHUNK = 1 << 18


def join_pieces(logits: np.ndarray) -> None:
    """Change C-ordered logits in place: links go just above 0, and what is dropped just below."""
    flat = logits.reshape(-1)
    starts = range(0, len(flat), _CHUNK)
    places = np.concatenate(
        [start + np.flatnonzero(flat[start : start + _CHUNK] > _DOUBTFUL) for start in starts]
    )
    flat[places] = joined(places, flat[places], logits.shape)


def joined(
    places: np.ndarray, logits: np.ndarray, shape: tuple[int, ...], least_sureness: float = LEAST_SURENESS
) -> np.ndarray:
    """The same for the logits at flat indices, in a volume whose other logits are low."""
    result, (candidates,) = logits.copy(), np.nonzero(logits > _DOUBTFUL)
    is_sure = logits[candidates] > 0
    sure, doubtful = (candidates.take(np.flatnonzero(chosen)) for chosen in (is_sure, ~is_sure))
    if not len(sure):
        return result
    sure, doubtful = (each.take(places.take(each).argsort()) for each in (sure, doubtful))
    voxels = np.unravel_index(places.take(np.concatenate([doubtful, sure])), shape)
    piece = _pieces([axis[len(doubtful) :] for axis in voxels], shape)
    around = Neighbourhood(in_batch(voxels), (1, *shape))
    rows = around.rows(of=slice(len(doubtful))).numpy()
    links, owners, group = _links(rows, 1 - logits.take(doubtful), piece)
    is_dropped = np.bincount(group[piece], logits.take(sure), len(group)) < _LEAST_EVIDENCE
    is_inner = around.rows(of=slice(len(doubtful), None, EVERY)).numpy().min(axis=1) > len(doubtful)
    is_dropped[lumps_among(group[piece[::EVERY]], logits[sure[::EVERY]], is_inner, least_sureness)] = True
    stays = ~is_dropped[group]  # For each piece.
    result[doubtful[links[stays[owners]]]] = _JUST
    result[sure[~stays[piece]]] = -_JUST
    return result


def _pieces(voxels: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The 26-connected piece of each of sorted voxels, found among their runs along Z, which are fewer."""
    size_y, size_z = shape[1] + 1, shape[2] + 1  # A margin keeps rows from wrapping round.
    keys = (voxels[0] * size_y + voxels[1]) * size_z + voxels[2]
    starts = np.flatnonzero(np.diff(keys, prepend=-2) != 1)
    lengths = np.diff(starts, append=len(keys))
    low = keys.take(starts)
    high, steps = low + lengths - 1, size_z * np.array([[1], [size_y - 1], [size_y], [size_y + 1]])
    begin = high.searchsorted(low + steps - 1).ravel()
    counts = low.searchsorted(high + steps + 1, "right").ravel() - begin
    first = np.tile(np.arange(len(low)), len(steps)).repeat(counts)
    second = np.arange(len(first)) + (begin - counts.cumsum() + counts).repeat(counts)
    return _groups(_graph(first, second, np.ones(len(first)), len(low))).repeat(lengths)


def _links(rows: np.ndarray, cost: np.ndarray, piece: np.ndarray) -> tuple[np.ndarray, ...]:
    """The doubtful voxels of the cheapest paths that join pieces without a loop, the piece that each is
    nearest to, and each piece's group after that.

    `rows` are the doubtful voxels' neighbours: 0 for none, then the doubtful, and then the sure.
    """
    distance, previous = _spread(rows, cost, len(piece))
    source = previous
    for _ in range(int(_LONGEST_LINK).bit_length()):
        source = source.take(source)
    nearest = np.concatenate([np.full(1 + len(rows), -1), piece]).astype(np.int32).take(source)
    beside = nearest.take(rows)
    meetings = np.flatnonzero((beside != nearest[1 : 1 + len(rows), None]) & (beside >= 0))
    ends = np.stack([1 + meetings // rows.shape[1], rows.take(meetings)])
    total = distance[ends].sum(axis=0)
    ends = ends[:, total.argsort(kind="stable")[: np.count_nonzero(total < _LONGEST_LINK)]]
    count, pairs = piece.max() + 1, np.sort(nearest[ends], axis=0)
    _, cheapest = np.unique(pairs[0].astype(np.int64) * count + pairs[1], return_index=True)
    # With its rank for a weight, each edge of the tree says which meeting it is.
    tree = csgraph.minimum_spanning_tree(
        _graph(pairs[0, cheapest], pairs[1, cheapest], cheapest + 1.0, count)
    )
    links, tips = np.zeros(len(distance), bool), ends[:, tree.data.astype(int) - 1].ravel()
    while len(tips := tips[distance[tips] > 0]):
        links[tips] = True
        tips = previous[tips]
    return np.flatnonzero(links) - 1, nearest[links], _groups(tree)


def _spread(rows: np.ndarray, cost: np.ndarray, sure_count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the cost of the cheapest path from a sure voxel, and the row before it on that path."""
    distance = np.repeat(np.array([np.inf, 0], np.float32), [1 + len(rows), sure_count])
    previous, is_open = np.arange(len(distance)), np.zeros(len(distance), bool)
    # Most touch a sure voxel, and need no search.
    last = rows.max(axis=1, initial=0)
    touching, active = np.flatnonzero(last > len(rows)), np.flatnonzero(last <= len(rows))
    distance[1 + touching], previous[1 + touching], is_open[1 + active] = cost[touching], last[touching], True
    while len(active):
        around = rows.take(active, axis=0)
        best = around[np.arange(len(active)), distance.take(around).argmin(axis=1)]
        offered = distance[best] + cost[active]
        better = np.flatnonzero(offered < distance[1 + active].clip(max=_LONGEST_LINK))
        distance[1 + active[better]], previous[1 + active[better]] = offered[better], best[better]
        is_woken = np.zeros(len(distance), bool)
        is_woken[around[better]] = True
        active = np.flatnonzero(is_woken & is_open) - 1
    return distance, previous


def _graph(first: np.ndarray, second: np.ndarray, weights: np.ndarray, count: int) -> coo_array:
    return coo_array((weights, (first, second)), (count, count))


def _groups(graph: coo_array) -> np.ndarray:
    return csgraph.connected_components(graph, directed=False)[1]
