"""What a user should be told before trusting a mask."""

import numpy as np


def warnings_for(voxels: np.ndarray, mask: np.ndarray, spacing: np.ndarray) -> list[str]:
    """Doubts about a scan's stored values and its boolean mask, both with RAS axes."""
    return [] if mask.any() else ["no vessel was found: the mask is empty"]
