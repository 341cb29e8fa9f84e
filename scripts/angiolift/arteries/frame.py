"""The head's own frame: RAS axes that turn with it, about the middle of the circle of Willis."""

import numpy as np
from nibabel.affines import from_matvec


def fit_rigid(source: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The 4×4 turn and shift that best lays one set of points on another. It never mirrors."""
    start, end = np.average(source, 0, weights), np.average(target, 0, weights)
    left, _, right = np.linalg.svd((weights[:, None] * (target - end)).T @ (source - start))
    turn = (left * [1, 1, np.linalg.det(left @ right)]) @ right
    return from_matvec(turn, end - turn @ start)
