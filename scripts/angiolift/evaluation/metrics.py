"""The figures for one scan. Past a first pass over the volume, all work is on the vessels' voxels alone."""

import math

import numpy as np
from scipy.spatial import KDTree

from angiolift.evaluation.thinning import on_skeleton
from angiolift.io import places_of

FIGURES = ("loss", "mean_accuracy", "mean_iu", "dice", "centreline_dice", "hd95_mm")


def score(
    mask: np.ndarray, label: np.ndarray, affine: np.ndarray, probabilities: np.ndarray | None = None
) -> dict[str, float]:
    """The `FIGURES` for two boolean volumes on one grid, whose affine is in millimetres.

    Without probabilities, the Dice loss is that of the mask. Two empty volumes agree perfectly. If one
    alone is empty, there is no distance to measure, and `hd95_mm` is NaN.
    """
    found, true = _Voxels(mask), _Voxels(label)
    hit = int(np.count_nonzero(label[found.index]))
    extra, missed = found.count - hit, true.count - hit
    clear = mask.size - hit - extra - missed
    dice = _share(2 * hit, found.count + true.count)
    loss = 1 - dice
    if probabilities is not None:
        overlap, total = (part.sum(dtype=np.float64) for part in (probabilities[true.index], probabilities))
        loss = 1 - _share(2 * overlap, total + true.count)
    precision, sensitivity = found.centreline_share_in(label), true.centreline_share_in(mask)
    both = precision + sensitivity
    return {
        "loss": loss,
        "mean_accuracy": _mean_share((hit, hit + missed), (clear, clear + extra)),
        "mean_iu": _mean_share((hit, hit + extra + missed), (clear, clear + extra + missed)),
        "dice": dice,
        "centreline_dice": 2 * precision * sensitivity / both if both else float(dice == 1),
        "hd95_mm": _hd95(found.surface_mm(affine), true.surface_mm(affine)),
    }


class _Voxels:
    def __init__(self, volume: np.ndarray) -> None:
        self.volume = volume
        self.index = places_of(volume)
        self.count = len(self.index[0])

    def centreline_share_in(self, other: np.ndarray) -> float:
        if not self.count:
            return 0.0
        on_centreline = on_skeleton(self.index)
        # Thinning can erase a small, symmetric shape altogether.
        return float(other[self.index].mean(where=on_centreline if on_centreline.any() else True))

    def surface_mm(self, affine: np.ndarray) -> np.ndarray:
        """The voxels that have a face on the background or on the volume's edge."""
        inner = np.ones(self.count, bool)
        for axis, size in enumerate(self.volume.shape):
            for step in (-1, 1):
                beside = list(self.index)
                beside[axis] = (self.index[axis] + step).clip(0, size - 1)
                inner &= self.volume[tuple(beside)] & (beside[axis] != self.index[axis])
        return np.column_stack(self.index)[~inner] @ affine[:3, :3].T


def _hd95(first: np.ndarray, second: np.ndarray) -> float:
    if not len(first) or not len(second):
        return 0.0 if len(first) == len(second) else math.nan
    ways = ((first, second), (second, first))
    return max(
        float(np.percentile(KDTree(to, balanced_tree=False).query(start)[0], 95)) for start, to in ways
    )


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 1.0


def _mean_share(*classes: tuple[int, int]) -> float:
    """The mean over the classes that occur."""
    return float(np.mean([part / whole for part, whole in classes if whole]))
