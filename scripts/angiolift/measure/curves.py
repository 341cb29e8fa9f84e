"""Polylines: arrays of shape (n, 3), in millimetres."""

import numpy as np
from scipy.fft import dst, idst


def arc_length(points: np.ndarray) -> np.ndarray:
    """The distance along the line to each of its points."""
    along = np.zeros(len(points))
    norms(points[1:] - points[:-1]).cumsum(out=along[1:])
    return along


def norms(vectors: np.ndarray) -> np.ndarray:
    """As `np.linalg.norm` on the last axis, in half the time on the thousands of short lines of a tree."""
    return np.sqrt(np.vecdot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(norms(vectors)[..., None], 1e-12)


def peaks(values: np.ndarray) -> np.ndarray:
    """The indices of the local maxima, the ends included. Of a plateau, its first."""
    padded = np.concatenate([[-np.inf], values, [-np.inf]])
    return np.flatnonzero((values > padded[:-2]) & (values >= padded[2:]))


def sphere(count: int) -> np.ndarray:
    """Unit vectors spread evenly, on a Fibonacci spiral."""
    height, turn = np.linspace(-1, 1, count), np.arange(count) * np.pi * (3 - np.sqrt(5))
    across = np.sqrt(1 - height**2)
    return np.column_stack([across * np.cos(turn), across * np.sin(turn), height])


def resample(points: np.ndarray, step: float) -> np.ndarray:
    """The same line and ends, with points evenly spaced at most `step` apart."""
    along = arc_length(points)
    steps = int(along[-1] / step) + 1
    wanted = np.arange(steps + 1) * (along[-1] / steps)
    return np.array([np.interp(wanted, along, axis) for axis in points.T]).T


def smooth(points: np.ndarray, sigma: float) -> np.ndarray:
    """Remove wiggles shorter than `sigma` points, but neither move the ends nor cut the bends."""
    # Less its chord, a line starts and ends at 0, so it is a sum of sines that can each be damped.
    count = len(points)
    if count < 3:
        return points
    share = np.arange(count)[:, None] / (count - 1)
    line = points[0] * (1 - share) + points[-1] * share
    gaussian = np.exp(-0.5 * (np.pi * sigma * share[1:-1]) ** 2)
    # Smoothing what was removed, and adding that back, undoes the shrinking of curves.
    kept = gaussian * (2 - gaussian)
    line[1:-1] += idst(kept * dst((points - line)[1:-1], 1, axis=0), 1, axis=0)
    return line
