import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from monai.metrics import compute_hausdorff_distance
from scipy.ndimage import find_objects, gaussian_filter
from skimage.morphology import skeletonize

from angiolift.evaluation.metrics import FIGURES, score
from angiolift.evaluation.thinning import on_skeleton

UNIT = np.eye(4)


def tube(length=20, half_width=1):
    volume = np.zeros((24, 11, 11), bool)
    volume[2 : 2 + length, 5 - half_width : 6 + half_width, 5 - half_width : 6 + half_width] = True
    return volume


def test_the_papers_figures_follow_their_formulas():
    label, mask = np.zeros((2, 10, 5, 2), bool)
    label.flat[:10], mask.flat[4:12] = True, True  # 6 hit, 4 missed, 2 extra, 88 clear
    scores = score(mask, label, UNIT, probabilities=mask * np.float32(0.5))
    assert tuple(scores) == FIGURES
    assert scores["dice"] == pytest.approx(12 / 18)
    assert scores["mean_accuracy"] == pytest.approx((6 / 10 + 88 / 90) / 2)
    assert scores["mean_iu"] == pytest.approx((6 / 12 + 88 / 94) / 2)
    assert scores["loss"] == pytest.approx(1 - 6 / 14)
    assert score(mask, label, UNIT)["loss"] == pytest.approx(1 - 12 / 18)


def test_centreline_dice_forgives_width_but_not_length():
    too_wide = score(tube(half_width=2), tube(), UNIT)
    assert too_wide["dice"] < 0.6
    assert too_wide["centreline_dice"] == 1
    assert score(tube(length=10), tube(), UNIT)["centreline_dice"] == pytest.approx(2 / 3, abs=0.05)


def test_a_shape_that_thinning_erases_is_not_scored_as_found():
    label, mask = np.zeros((2, 12, 6, 6), bool)
    label[2:4, 2:4, 2:4] = mask[8:10, 2:4, 2:4] = True
    assert score(mask, label, UNIT)["centreline_dice"] == 0


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.tuples(*[st.integers(1, 14)] * 3), st.floats(0, 2), st.floats(0.1, 0.9))
def test_the_skeleton_is_scikit_images(seed, shape, blur, share):
    field = gaussian_filter(np.random.default_rng(seed).random(shape), blur)
    volume = field >= np.quantile(field, share)
    volume = volume[find_objects(np.uint8(volume))[0]]
    assert np.array_equal(on_skeleton(np.nonzero(volume)), skeletonize(volume)[volume])


def test_empty_volumes():
    empty = np.zeros_like(tube())
    assert list(score(empty, empty, UNIT).values()) == [0, 1, 1, 1, 1, 0]
    missed = score(empty, tube(), UNIT)
    assert (missed["dice"], missed["centreline_dice"], missed["mean_accuracy"]) == (0, 0, 0.5)
    assert math.isnan(missed["hd95_mm"])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.tuples(*[st.floats(0.3, 2)] * 3), st.sampled_from("CF"))
def test_hd95_is_monais_in_millimetres(seed, spacing, order):
    rng = np.random.default_rng(seed)
    blocks = (rng.random((4, 3, 5)) < 0.3 for _ in range(2))
    mask, label = (np.array(np.kron(block, np.ones((3, 4, 3))), bool, order=order) for block in blocks)
    expected = compute_hausdorff_distance(
        *(torch.tensor(volume)[None, None] for volume in (mask, label)),
        include_background=True,
        percentile=95,
        spacing=spacing,
    )
    turned = np.eye(4)[[1, 2, 0, 3]] @ np.diag([*spacing, 1])
    assert score(mask, label, turned)["hd95_mm"] == pytest.approx(float(expected), rel=1e-4)
