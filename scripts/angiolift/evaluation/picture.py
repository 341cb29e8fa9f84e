"""Where a mask is right and wrong, at a glance."""

import numpy as np

from angiolift.io import finite, upright

LEGEND = "hits green, misses blue, false alarms red"
_COLOURS = np.array([(40, 220, 70), (50, 120, 255), (255, 50, 40)])


def error_picture(image: np.ndarray, label: np.ndarray, mask: np.ndarray, axis: int) -> np.ndarray:
    """An RGB MIP of RAS volumes. Each ray mixes the colours of its voxels, so errors in depth show too."""
    mip = finite(image).max(axis).astype(np.float32)
    grey = np.interp(mip, (mip.min(), mip.max() + 1e-6), (0, 200))[..., None]
    hits, true, found = (part.sum(axis, dtype=np.int16) for part in (mask & label, label, mask))
    counts = np.stack([hits, true - hits, found - hits], -1)
    total = counts.sum(-1, keepdims=True)
    return upright(np.where(total, counts @ _COLOURS / total.clip(min=1), grey)).astype(np.uint8)
