"""How unsure a model is of a scan, with no label to compare with."""

from angiolift.io import voxels
from angiolift.pipeline.segmenter import Segmentation


def uncertainty(result: Segmentation) -> float:
    """One minus the Dice that the mask would expect if its own probabilities were true; 1 for an empty mask.

    Unlike a mean entropy, it does not grow with the size of the tree, or shrink with the air around it.
    """
    assert result.probabilities is not None
    chances, mask = voxels(result.probabilities), voxels(result.mask) > 0
    overlap = float(chances[mask].sum())
    return 1 - 2 * overlap / float(mask.sum() + chances.sum()) if overlap else 1.0
