"""Grow branching, tapering, tortuous trees from trunks."""

import numpy as np
from scipy.spatial.distance import cdist

from angiolift.phantoms.vessels import Vessel


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def wander(
    rng: np.random.Generator, start: np.ndarray, end: np.ndarray, bend_mm: float, swing: float
) -> np.ndarray:
    """Knots from `start` to `end` that swing aside about once every `bend_mm`, by `swing` times that."""
    knots = np.linspace(start, end, int(np.linalg.norm(end - start) / bend_mm) + 3)
    shift = rng.normal(size=(len(knots) - 2, 3)) * np.linalg.norm(knots[1] - knots[0]) * swing
    heading = unit(end - start)
    knots[1:-1] += shift - 0.8 * np.outer(shift @ heading, heading)
    return knots


def grow(
    rng: np.random.Generator,
    parents: list[Vessel],
    targets: np.ndarray,
    *,
    tip_mm: float,
    step: float,
    avoid: list[Vessel] | None = None,
) -> list[Vessel]:
    """One branch to each target, from a wide, near part of the tree that already heads that way.

    Branches taper to a radius of `tip_mm`. With `avoid`, one that would touch those vessels or the tree is
    left out; without, vessels may touch.
    """
    tree = np.concatenate([_sites(parent) for parent in parents])
    branches: list[Vessel] = []
    for target in targets:
        offset = target - tree[:, :3]
        distance = np.linalg.norm(offset, axis=1)
        cost = (1.5 * distance - (offset * tree[:, 3:6]).sum(axis=1)) / tree[:, 6] ** 0.7
        site = tree[(cost * rng.uniform(1, 1.3, len(cost))).argmin()]
        start, heading, (parent_radius, parent_signal) = site[:3], site[3:6], site[6:]
        length = float(np.linalg.norm(target - start))
        if length < 6 * parent_radius:
            continue
        radius = max(tip_mm, min(parent_radius * rng.uniform(0.6, 0.9), tip_mm + length / 60))
        aside = unit(np.cross(np.cross(heading, target - start), heading))
        elbow = start + min(3 * parent_radius + 1, length / 3) * unit(0.6 * heading + aside)
        knots = np.vstack(
            [start, wander(rng, elbow, target, rng.uniform(4, 8) + 5 * radius, rng.uniform(0.15, 0.4))]
        )
        # Blood slows and saturates as it goes, so thin and distal branches are dimmer.
        contrast = (parent_signal - 1) * (radius / parent_radius) ** 0.25
        signal = 1 + contrast * np.linspace(1, 0.8, 6) * np.r_[1, rng.uniform(0.7, 1.25, 5)]
        branch = Vessel.through(knots, (radius, max(tip_mm, 0.55 * radius)), signal, step)
        if avoid is not None:
            free = np.linalg.norm(branch.points - start, axis=1) > 3 * (parent_radius + radius) + 2
            if clearance(branch.points[free][::3], avoid + parents + branches) < radius + 1:
                continue
        branches.append(branch)
        tree = np.concatenate([tree, _sites(branch)])
    return branches


def clearance(points: np.ndarray, vessels: list[Vessel]) -> float:
    """The least distance from any of the points to the wall of any of the vessels."""
    if not vessels or not len(points):
        return np.inf
    centres = np.concatenate([vessel.points[::-3] for vessel in vessels])
    radius = np.concatenate([vessel.radius[::-3] for vessel in vessels])
    return float((cdist(points, centres) - radius).min())


def _sites(vessel: Vessel) -> np.ndarray:
    """Places to branch from, as rows of position, heading, radius and signal."""
    heading = unit(np.diff(vessel.points, axis=0))
    return np.column_stack([vessel.points[1:], heading, vessel.radius[1:], vessel.signal[1:]])[::-4]
