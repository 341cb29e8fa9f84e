"""A scan as people keep it. Unlike the phantoms' exports, these are set by the scan's own statistics."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage


def _tissue(values: np.ndarray) -> np.ndarray:
    return np.median(values[values > values.mean()])


def _windowed(values: np.ndarray, low: float, high: float) -> np.ndarray:
    bottom, top = np.percentile(values, (low, high))
    return np.rint(255 * ((values - bottom) / (top - bottom)).clip(0, 1)).astype(np.uint8)


def _padded(values: np.ndarray) -> np.ndarray:
    """The corners of each slice, as outside a round field of view."""
    x, y = np.ix_(*(np.linspace(-1, 1, size) for size in values.shape[:2]))
    return np.where((np.hypot(x, y) > 1.15)[..., None], -1000, values)


# Each takes float values.
EXPORTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "clipped at the 99.5th percentile": lambda x: np.minimum(x, np.percentile(x, 99.5)),
    "8 bits, up to the 99th percentile": lambda x: _windowed(x, 0, 99),
    "8 bits, from the median to the 99.9th": lambda x: _windowed(x, 50, 99.9),
    "gamma 2": lambda x: x**2,
    "gamma 0.5": lambda x: x**0.5,
    "zeroed below 1.25 times tissue": lambda x: np.where(x < 1.25 * _tissue(x), 0, x),
    "zeroed below half of tissue": lambda x: np.where(x < 0.5 * _tissue(x), 0, x),
    "a blur of 4 voxels subtracted": lambda x: np.maximum(x - ndimage.gaussian_filter(x, 4), 0),
    "biased by a factor of 7.4, back to front": lambda x: x * np.exp(np.linspace(-1, 1, x.shape[1]))[:, None],
    "padded with -1000": _padded,
}
