"""Polylines: arrays of shape (n, 3), in millimetres."""

import numpy as np
from scipy.ndimage import gaussian_filter1d


def arc_length(points: np.ndarray) -> np.ndarray:
    """The distance along the line to each of its points."""
    return np.concatenate([[0.0], np.linalg.norm(points[1:] - points[:-1], axis=1).cumsum()])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def resample(points: np.ndarray, step: float) -> np.ndarray:
    """The same line and ends, with points evenly spaced at most `step` apart."""
    along = arc_length(points)
    wanted = np.linspace(0, along[-1], int(along[-1] / step) + 2)
    return np.column_stack([np.interp(wanted, along, axis) for axis in points.T])


def smooth(points: np.ndarray, sigma: float) -> np.ndarray:
    """Remove wiggles shorter than `sigma` points, but neither move the ends nor cut the bends."""
    count = len(points)
    mirrored = np.vstack([2 * points[0] - points[:0:-1], points, 2 * points[-1] - points[-2::-1]])
    once = gaussian_filter1d(mirrored, sigma, axis=0, mode="nearest")
    # Smoothing what was removed, and adding that back, undoes the shrinking of curves.
    twice = (once + gaussian_filter1d(mirrored - once, sigma, axis=0, mode="nearest"))[
        count - 1 : 2 * count - 1
    ]
    twice[[0, -1]] = points[[0, -1]]
    return twice
