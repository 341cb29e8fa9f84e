"""What a mask shows of a drawn head: not all of it, broken here and fused there, tilted and cropped."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from angiolift.arteries.graph import VesselGraph
from angiolift.arteries.network import BOTH_ACAS, CLASSES
from angiolift.arteries.training.sketch import GROUPS, UNKNOWN, Scene
from angiolift.artery_values import NOT_CEREBRAL, VALUE_OF

_MIRRORED = np.arange(CLASSES.max() + 1)
for _name, _value in VALUE_OF.items():
    _MIRRORED[_value] = VALUE_OF[{"R-": "L-", "L-": "R-"}.get(_name[:2], _name[:2]) + _name[2:]]

# How often a mask holds each group at all.
_GROUP_CHANCES = {"traced": 1, "distal": 0.55, "small": 0.85, "sinus": 0.55, "deep": 0.55, "lateral": 0.25}
_GROUP_CHANCES |= {"surface": 0.35, "face": 0.35, "bits": 0.35, "scalp": 0.35, "cap": 0.07}
# How often an artery is missing on one side.
_MISSING_CHANCES = {"ICA": 0.06, "MCA": 0.06, "ACA": 0.02, "PCA": 0.03, "VA": 0.12, "Pcom": 0.1}


def varied(scene: Scene, rng: np.random.Generator) -> Scene:
    """Another person: a little larger or smaller, and perhaps mirrored."""
    mirror = rng.random() < 0.5
    points = scene.graph.points * rng.normal(1, 0.04, 3) * rng.normal(1, 0.04) * [-1 if mirror else 1, 1, 1]
    graph = VesselGraph(points, scene.graph.steps, scene.graph.radius)
    return replace(scene, graph=graph, value=_MIRRORED[scene.value] if mirror else scene.value)


def as_masked(scene: Scene, rng: np.random.Generator) -> Scene:
    scene = scene.only(_is_bright_enough(scene, rng) & ~_is_missing(scene, rng))
    if rng.random() < 0.4:
        scene = _with_fused_acas(scene, rng)
    scene = _without_loose_pieces(scene, rng)
    scene = scene.only(rng.random(len(scene.value)) > rng.choice([0, 0.005, 0.02]) / scene.graph.radius**2)
    if rng.random() < 0.8:
        scene = _with_touches(scene, rng)
    radius = scene.graph.radius * rng.uniform(0.7, 1.15) * _for_each_line(scene, rng.lognormal, 0, 0.12)
    # Coarse voxels make all thin vessels alike.
    radius = np.cbrt(radius**3 + (rng.uniform(0, 1.05) * _for_each_line(scene, rng.lognormal, 0, 0.12)) ** 3)
    return replace(scene, graph=VesselGraph(scene.graph.points, scene.graph.steps, radius))


def random_turn(rng: np.random.Generator, degrees: np.ndarray, pitch: float = 0) -> np.ndarray:
    """A 4×4 turn with this spread about each axis, and now and then twice that."""
    angles = rng.normal(size=3) * degrees * (2 if rng.random() < 0.12 else 1) + [pitch, 0, 0]
    return from_matvec(Rotation.from_rotvec(angles, degrees=True).as_matrix())


def in_field_of_view(scene: Scene, tilt: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Which steps a scan holds: the whole head, a slab, or a box round the circle."""
    low, high = np.full(3, -np.inf), np.full(3, np.inf)
    kind = rng.random()
    if kind < 0.45:
        low[2] = -rng.uniform(25, 130)
    elif kind < 0.77:
        low[2], high[2] = -rng.uniform(8, 65), rng.uniform(10, 65)
    elif kind < 0.94:
        low, high = -rng.uniform([18, 14, 7], [45, 40, 28]), rng.uniform([18, 16, 7], [45, 40, 28])
    else:
        axis = rng.choice([0, 1, 2, 2])
        low[axis] = rng.uniform(-25, 30 if axis == 2 else 10)
    position = apply_affine(tilt, scene.graph.middle)
    return ((position > low) & (position < high)).all(axis=1)


def _for_each_line(scene: Scene, draw: Callable[..., np.ndarray], *arguments: float) -> np.ndarray:
    return draw(*arguments, size=scene.line.max(initial=0) + 1)[scene.line]


def _is_bright_enough(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    chances = np.array([_GROUP_CHANCES[group] for group in GROUPS])
    share = (rng.random(len(GROUPS)) < chances) * rng.uniform(0.3, 1.4, len(GROUPS))
    share[GROUPS.index("traced")] = 1
    is_held = _for_each_line(scene, rng.random) < share[scene.group]
    if rng.random() < 0.17:  # a fine scan of a young head
        return is_held | (scene.group <= GROUPS.index("small"))
    # Thin vessels fade, the sooner the farther out they are.
    distance = np.linalg.norm(scene.graph.middle, axis=1)
    faintest = rng.uniform(0.1, 0.55) + rng.uniform(0, 0.8) * rng.random() * np.minimum(distance / 60, 1.3)
    return is_held & (scene.graph.radius * _for_each_line(scene, rng.lognormal, 0, 0.2) > faintest)


def _is_missing(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    """Occluded and absent arteries, and trunks that a label leaves out."""
    x, y, z = scene.graph.middle.T
    distance = np.linalg.norm(scene.graph.middle, axis=1)
    missing = np.zeros(len(x), dtype=bool)
    for side in "RL":
        of = {kind: scene.value == VALUE_OF[f"{side}-{kind}"] for kind in _MISSING_CHANCES}
        for kind, chance in _MISSING_CHANCES.items():
            if rng.random() < chance:
                missing |= of[kind] & (distance > rng.choice([0, rng.uniform(15, 40)]))
        if rng.random() < 0.04:
            missing |= of["ICA"] | of["MCA"] | of["Pcom"]
        if rng.random() < 0.06:  # A1
            missing |= of["ACA"] & (abs(x) > 3) & (distance < 19)
        if rng.random() < 0.3 and of["Pcom"].any():  # P1
            missing |= of["PCA"] & (abs(x) < abs(x[of["Pcom"]]).min()) & (y > -14)
        if rng.random() < 0.06:  # a clot
            missing |= (of["MCA"] | of["ICA"]) & (abs(distance - rng.uniform(12, 35)) < rng.uniform(2, 8))
    if rng.random() < 0.35:  # in CT, bone hides the carotids below the siphon
        missing |= np.isin(scene.value, [VALUE_OF["R-ICA"], VALUE_OF["L-ICA"]]) & (z < -rng.uniform(5, 16))
    if rng.random() < 0.04:
        missing |= (scene.value == VALUE_OF["BA"]) & (abs(z + rng.uniform(0, 25)) < rng.uniform(3, 20))
    if rng.random() < 0.4:  # slow flow shows only parts of a sinus
        wave = np.sin(scene.graph.middle @ rng.normal(0, 0.05, 3) + rng.uniform(0, 7))
        missing |= (scene.value == NOT_CEREBRAL) & (wave > rng.uniform(-0.3, 0.9))
    return missing


def _without_loose_pieces(scene: Scene, rng: np.random.Generator) -> Scene:
    """Most twigs fade with the branch that feeds them."""
    piece = scene.graph.piece
    is_long = np.bincount(piece, scene.graph.length * scene.graph.radius**2) > 60
    kept = (is_long | (rng.random(len(is_long)) < rng.choice([0.05, 0.3, 1])))[piece]
    return scene.only(kept | (scene.group >= GROUPS.index("bits")))


def _with_fused_acas(scene: Scene, rng: np.random.Generator) -> Scene:
    """Where the two run side by side, the left is laid onto the right."""
    graph = scene.graph
    right, left = (np.unique(graph.steps[scene.value == VALUE_OF[name]]) for name in ("R-ACA", "L-ACA"))
    distance, nearest = np.linalg.norm(graph.points[left], axis=1), rng.uniform(3, 30)
    left = left[(distance > nearest) & (distance < nearest + rng.uniform(5, 45))]
    gap, twin = KDTree(graph.points[right]).query(
        graph.points[left], distance_upper_bound=rng.uniform(3, 5.5)
    )
    left, right = left[np.isfinite(gap)], right[twin[np.isfinite(gap)]]
    points, moved = graph.points.copy(), np.arange(len(graph.points))
    points[right], moved[left] = (points[right] + points[left]) / 2, right
    both = np.isin(graph.steps, right).all(axis=1)
    fused = VesselGraph(points, moved[graph.steps], graph.radius * np.where(both, 1.35, 1))
    scene = replace(scene, graph=fused, value=np.where(both, BOTH_ACAS, scene.value))
    return scene.only(~np.isin(graph.steps, left).all(axis=1) & (fused.steps[:, 0] != fused.steps[:, 1]))


def _with_touches(scene: Scene, rng: np.random.Generator) -> Scene:
    """Vessels that pass close by each other are traced as meeting."""
    graph = scene.graph
    pairs = KDTree(graph.middle, balanced_tree=False).query_pairs(4.5, output_type="ndarray")
    pairs = pairs[scene.line[pairs[:, 0]] != scene.line[pairs[:, 1]]]
    gap = np.linalg.norm(np.subtract(*graph.middle[pairs.T]), axis=1) - graph.radius[pairs].sum(axis=1)
    at_fork = (graph.degree[graph.steps] > 2).any(axis=1)[pairs].any(axis=1)
    pairs = pairs[
        (gap < rng.uniform(0.3, 2.5)) & ~at_fork & (rng.random(len(pairs)) < rng.uniform(0.03, 0.4))
    ]
    # Some are traced as one point, and some with a bridge between them.
    is_bridged = rng.random(len(pairs)) < 0.4
    moved, meeting = np.arange(len(graph.points)), graph.steps[pairs, 0]
    moved[meeting[~is_bridged, 1]] = meeting[~is_bridged, 0]
    like = np.append(np.arange(len(graph.steps)), pairs[is_bridged, 0])
    steps = moved[np.vstack([graph.steps, meeting[is_bridged]])]
    value = np.append(
        scene.value, np.where(np.equal(*scene.value[pairs.T]), scene.value[pairs[:, 0]], UNKNOWN)[is_bridged]
    )
    touching = Scene(
        VesselGraph(graph.points, steps, graph.radius[like]), value, scene.line[like], scene.group[like]
    )
    return touching.only(steps[:, 0] != steps[:, 1])
