"""Clipping makes a pad of fat as bright as blood. The network is less sure of it, and no artery feeds it."""

import numpy as np
import torch

from angiolift.networks.lift.sparse import Neighbourhood
from angiolift.networks.lift.volumes import Volumes
from angiolift.pipeline.joining import JUST, in_batch, pieces_of

_NEAR_TOP = 0.05  # In normalised units.
_CLIPPED_SHARE = 0.3  # Of a mask's voxels, at the top of the range.
_EVERY = 8  # One voxel in so many is looked at.
_FEWEST_INNER, _LEAST_INNER_SHARE = 10, 0.15  # A thin vessel has next to no voxel that its own surround.
_LEAST_SURENESS = 0.7  # Of the tree's, in the mean logit of inner voxels.


def without_lumps(places: np.ndarray, logits: np.ndarray, volume: Volumes) -> np.ndarray:
    """The logits at flat indices, with loose lumps just below 0. Only a clipped volume has any.

    So a wide vessel that is unsure because it is dim, as behind a stenosis, is never taken for one.
    """
    sure, shape = np.flatnonzero(logits > 0), volume.shape[1:]
    if not len(sure) or not _is_clipped(places[sure[:: _EVERY**2]], volume):
        return logits
    sure = sure[places[sure].argsort()]
    voxels, sample = np.unravel_index(places[sure], shape), slice(None, None, _EVERY)
    piece = pieces_of(voxels, shape)
    is_inner = Neighbourhood(in_batch(voxels), volume.shape).rows(of=sample).numpy().all(axis=1)
    inner, seen, total = (
        np.bincount(piece[sample], weights, piece.max() + 1)
        for weights in (is_inner, None, logits[sure[sample]] * is_inner)
    )
    is_wide = (inner >= _FEWEST_INNER) & (inner >= _LEAST_INNER_SHARE * seen)
    sureness = total / inner.clip(min=_FEWEST_INNER)
    is_lump = is_wide & (sureness < _LEAST_SURENESS * sureness[inner >= inner.max() / 10].max())
    result = logits.copy()
    result[sure[is_lump[piece]]] = -JUST
    return result


def _is_clipped(places: np.ndarray, volume: Volumes) -> bool:
    origins = in_batch(np.unravel_index(places, volume.shape[1:]))
    values = volume.windows(origins.to(volume.stored.device), range(1))
    return bool(torch.count_nonzero(values > values.max() - _NEAR_TOP) > _CLIPPED_SHARE * len(values))
