"""A pad of fat can pass for blood. But the network is less sure of it, and no artery feeds it."""

import numpy as np
import torch

from angiolift.networks.lift.sparse import in_batch
from angiolift.networks.lift.volumes import Volumes

# Of the tree's, in the mean logit of inner voxels. A wide artery at only 1.6 times tissue still has 0.6.
LEAST_SURENESS = 0.4
_LEAST_SURENESS_IF_CLIPPED = 0.7  # Fat is then as bright as blood, and so is any wide artery.
EVERY = 8  # One voxel in so many is looked at.
_FEWEST_INNER, _LEAST_INNER_SHARE = 10, 0.15  # A thin vessel has next to no voxel that its own surround.
_NEAR_TOP = 0.05  # In normalised units.
_CLIPPED_SHARE = 0.3  # Of a mask's voxels, at the top of the range.


def least_sureness(marked: np.ndarray, volume: Volumes) -> float:
    """What a loose, wide piece needs in order to stay, given the flat indices of a volume's mask."""
    if not len(marked):
        return LEAST_SURENESS
    origins = in_batch(np.unravel_index(np.sort(marked)[:: EVERY**2], volume.shape[1:]))
    values = volume.windows(origins.to(volume.stored.device), range(1))
    is_clipped = torch.count_nonzero(values > values.max() - _NEAR_TOP) > _CLIPPED_SHARE * len(values)
    return _LEAST_SURENESS_IF_CLIPPED if is_clipped else LEAST_SURENESS


def lumps_among(piece: np.ndarray, logits: np.ndarray, is_inner: np.ndarray, least: float) -> np.ndarray:
    """The numbers of the pieces that are lumps, from a sample of the mask's voxels."""
    inner, seen, total = (np.bincount(piece, weights) for weights in (is_inner, None, logits * is_inner))
    is_wide = (inner >= _FEWEST_INNER) & (inner >= _LEAST_INNER_SHARE * seen)
    sureness = total / inner.clip(min=_FEWEST_INNER)
    return np.flatnonzero(is_wide & (sureness < least * sureness[inner >= inner.max() / 10].max()))
