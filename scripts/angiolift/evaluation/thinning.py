"""Lee's thinning (Lee, Kashyap and Chu, 1994), on a list of voxels.

It gives the skeleton of scikit-image's `skeletonize`, on which centreline Dice is defined. That scans the
whole volume some fifty times, and a head is over 99% empty. Here a voxel's 26 neighbours are the bits of
one number.
"""

from itertools import product

import numpy as np

_OFFSETS = np.array(list(product((-1, 0, 1), repeat=3)))
_BITS = np.uint32(1) << np.arange(27, dtype=np.uint32)
_CENTRE = 13  # The offsets before it are those that come earlier in memory.
_SIDES = np.array([(0, -1, 0), (0, 1, 0), (0, 0, 1), (0, 0, -1), (1, 0, 0), (-1, 0, 0)])  # Peeled in turn.
_AROUND = _OFFSETS.any(axis=1)
# Each face, edge and corner of a voxel, as the neighbours that share it, with its sign in Euler's formula.
_CELLS = [
    (
        _BITS[_AROUND & ((_OFFSETS == 0) | (cell == _OFFSETS)).all(axis=1)].sum(dtype=np.uint32),
        -1 if np.count_nonzero(cell) == 2 else 1,
    )
    for cell in _OFFSETS[_AROUND]
]
# For each axis: how far a step moves a bit, and the bits that can take one up, and one down.
_STEPS = [
    (np.uint32(shift), _BITS[along < 1].sum(dtype=np.uint32), _BITS[along > -1].sum(dtype=np.uint32))
    for shift, along in zip((9, 3, 1), _OFFSETS.T, strict=True)
]


def on_skeleton(places: tuple[np.ndarray, ...]) -> np.ndarray:
    """Which of these voxels, given as an index array for each axis, are left by thinning."""
    shape = [int(np.ptp(axis)) + 3 for axis in places]
    keys = np.ravel_multi_index([axis - axis.min() + 1 for axis in places], shape)
    strides = np.array([shape[1] * shape[2], shape[2], 1])
    volume = np.zeros(np.prod(shape), bool)
    volume[keys] = True
    left, count = np.sort(keys), 0
    while len(left) != count:
        count = len(left)
        for side in _SIDES[: 4 if shape[0] == 3 else 6]:  # A single slice is thinned within its plane.
            _peel(volume, left[~volume[left + side @ strides]], _OFFSETS @ strides)
            left = left[volume[left]]
    return volume[keys]


def _peel(volume: np.ndarray, exposed: np.ndarray, steps: np.ndarray) -> None:
    """Remove those voxels that end no line, and whose loss changes no connection."""
    codes = _as_bits(volume[exposed[:, None] + steps]) & ~_BITS[_CENTRE]
    euler = sum(np.int8(sign) * ((codes & sharing) != 0) for sharing, sign in _CELLS)
    may_go = (np.bitwise_count(codes) > 1) & (euler == 1) & _is_one_piece(codes)
    keys, codes = exposed[may_go], codes[may_go]
    # Each is judged again as its earlier neighbours left it. Settle that for all at once: whoever comes
    # just after one whose fate has changed is judged anew.
    volume[keys] = False
    unsure = np.arange(len(keys))
    while len(unsure):
        earlier = _as_bits(volume[keys[unsure, None] + steps[:_CENTRE]])
        stays = ~_is_one_piece(codes[unsure] >> _CENTRE << _CENTRE | earlier)
        changed = keys[unsure][stays != volume[keys[unsure]]]
        volume[changed] ^= True
        later = (changed[:, None] + steps[_CENTRE + 1 :]).ravel()
        rows = np.searchsorted(keys, later).clip(max=len(keys) - 1)
        unsure = np.unique(rows[keys[rows] == later])


def _as_bits(neighbours: np.ndarray) -> np.ndarray:
    return neighbours @ _BITS[: neighbours.shape[1]]


def _is_one_piece(codes: np.ndarray) -> np.ndarray:
    """Flood each neighbourhood from its lowest bit."""
    reached = codes & -codes
    while True:
        grown = reached
        for shift, can_rise, can_fall in _STEPS:
            grown = grown | (grown & can_rise) << shift | (grown & can_fall) >> shift
        grown &= codes
        if np.array_equal(grown, reached):
            return reached == codes
        reached = grown
