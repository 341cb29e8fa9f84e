"""Faint vessels come in pieces. Join those that doubtful voxels link, and drop the specks that stay alone."""

import numpy as np
from scipy.sparse import coo_array, csgraph

_DOUBTFUL = -4.0  # A lower logit links nothing.
_LONGEST_LINK = 24.0  # Each voxel of a link costs 1, and what its logit lacks of 0.
_LEAST_EVIDENCE = 12.0  # The sum of a piece's logits. A speck of a few unsure voxels has less.
_JUST = 0.05  # So that a threshold other than one half undoes these changes.
_CHUNK = 1 << 18


def join_pieces(logits: np.ndarray) -> None:
    """Change C-ordered logits in place: links go just above 0, and specks just below."""
    flat = logits.reshape(-1)
    starts = range(0, len(flat), _CHUNK)
    places = np.concatenate(
        [start + np.flatnonzero(flat[start : start + _CHUNK] > _DOUBTFUL) for start in starts]
    )
    flat[places] = joined(places, flat[places], logits.shape)


def joined(places: np.ndarray, logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The same for the logits at sorted flat indices, in a volume whose other logits are low."""
    result, (candidates,) = logits.copy(), np.nonzero(logits > _DOUBTFUL)
    values = logits[candidates]
    sure = values > 0
    if not sure.any():
        return result
    first, second = _touching(places[candidates], shape)
    is_within = sure[first] & sure[second]
    within, across = np.flatnonzero(is_within), np.flatnonzero(~is_within)  # Far quicker than boolean masks.
    _, piece = csgraph.connected_components(
        _graph(first[within], second[within], len(values)), directed=False
    )
    first, second = first[across], second[across]
    links, group = _links(first, second, np.where(sure, 0, 1 - values), piece)
    in_mask = sure | links
    evidence = np.bincount(group[sure], values[sure], len(values))
    is_speck = in_mask & (evidence[group] < _LEAST_EVIDENCE)
    result[candidates[links & ~is_speck]] = _JUST
    result[candidates[sure & is_speck]] = -_JUST
    return result


def _touching(places: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of 26-neighbours among sorted flat indices, once."""
    x, y, z = np.unravel_index(places, shape)
    size_y, size_z = shape[1] + 1, shape[2] + 1  # A margin keeps rows from wrapping round.
    keys = (x * size_y + y) * size_z + z
    beyond = np.append(keys, [np.iinfo(keys.dtype).max] * 3)
    follows = np.flatnonzero(np.diff(keys) == 1)
    pairs = [(follows, follows + 1)]
    for rows in (1, size_y - 1, size_y, size_y + 1):
        middle = keys + rows * size_z
        start = keys.searchsorted(middle - 1)
        found = np.arange(len(keys))
        for step in range(3):
            found = found.take(np.flatnonzero(beyond[start[found] + step] <= middle[found] + 1))
            pairs.append((found, start[found] + step))
    first, second = (np.concatenate(ends) for ends in zip(*pairs, strict=True))
    return first, second


def _links(
    first: np.ndarray, second: np.ndarray, cost: np.ndarray, piece: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The voxels of the cheapest paths that join pieces without a loop, and each voxel's group after that."""
    count, length = len(piece), (cost[first] + cost[second]) / 2
    is_wall = np.zeros(count, bool)
    is_wall[first] = is_wall[second] = True
    distance, previous, source = csgraph.dijkstra(
        _graph(first, second, count, length),
        directed=False,
        indices=np.flatnonzero(is_wall & (cost == 0)),
        return_predecessors=True,
        limit=_LONGEST_LINK,
        min_only=True,
    )
    nearest = np.where(source < 0, piece, piece[source.clip(0)])
    total = distance[first] + length + distance[second]
    meetings = np.flatnonzero((nearest[first] != nearest[second]) & (total < _LONGEST_LINK))
    meetings = meetings[total[meetings].argsort(kind="stable")]
    pairs = np.sort([nearest[first[meetings]], nearest[second[meetings]]], axis=0)
    pairs, cheapest = np.unique(pairs, axis=1, return_index=True)
    # With its rank for a weight, each edge of the tree says which meeting it is.
    tree = csgraph.minimum_spanning_tree(_graph(pairs[0], pairs[1], count, cheapest + 1.0))
    chosen = meetings[tree.data.astype(int) - 1]
    links, tips = np.zeros(count, bool), np.concatenate([first[chosen], second[chosen]])
    while len(tips := tips[cost[tips] > 0]):
        links[tips] = True
        tips = previous[tips]
    return links, csgraph.connected_components(tree, directed=False)[1][nearest]


def _graph(first: np.ndarray, second: np.ndarray, count: int, weights: np.ndarray | None = None) -> coo_array:
    return coo_array((np.ones(len(first)) if weights is None else weights, (first, second)), (count, count))
