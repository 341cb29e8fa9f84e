import numpy as np
import pytest

from angiolift.phantoms import head_phantom, neck_phantom
from angiolift.phantoms.scanner import Protocol
from angiolift.pipeline.plausibility import warnings_for

MILLIMETRE = np.ones(3)


@pytest.fixture(scope="module")
def head():
    return head_phantom(0, spacing=1.0, shape=(100, 100, 70))


def test_angiograms_pass(head):
    assert warnings_for(head.image, head.label, MILLIMETRE) == []
    assert warnings_for(head.image.clip(max=200), head.label, MILLIMETRE) == []
    neck = neck_phantom(0)
    assert warnings_for(neck.image, neck.label, 1.5 * MILLIMETRE) == []


def test_a_tight_crop_of_a_wide_vessel_passes():
    x, y, _ = np.indices((40, 40, 40))
    vessel = np.hypot(x - 20, y - 20) < 8
    image = np.random.default_rng(0).normal(100 * (x > 2) + 300 * vessel, 5)
    assert warnings_for(image, vessel, 0.5 * MILLIMETRE) == []


def test_values_that_are_not_finite_are_not_taken_for_the_brightest(head):
    image = head.image.copy()
    image[:10], image[-10:] = np.nan, np.inf
    assert warnings_for(image, head.label, MILLIMETRE) == []


def test_an_empty_or_nearly_empty_mask_is_reported(head):
    mask = np.zeros_like(head.label)
    assert warnings_for(head.image, mask, MILLIMETRE) == ["no vessel was found: the mask is empty"]
    mask[0, 0, :5] = True
    (note,) = warnings_for(head.image, mask, MILLIMETRE)
    assert "nearly empty (5 voxels)" in note


def test_each_way_to_differ_from_an_angiogram_is_named(head):
    def reason(image, mask=head.label, spacing=MILLIMETRE):
        (note,) = warnings_for(image, mask, spacing)
        assert "does not look like an MR angiogram" in note
        return note

    lump = head.image.copy()
    lump[20:60, 20:60, 20:50] += 900
    assert "along every axis" in reason(head.image, spacing=2 * MILLIMETRE)
    assert "much brighter" in reason(head.image.clip(max=115))
    assert "much brighter" in reason(np.zeros_like(head.image))
    assert "noise" in reason(np.random.default_rng(0).rayleigh(10, head.image.shape))
    assert "sheets or lumps" in reason(lump)
    assert "not taken for vessels" in reason(head.image, ~head.label)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 1), (700, 700, 2)])
def test_any_shape_is_judged(shape):
    notes = warnings_for(np.random.default_rng(0).random(shape), np.zeros(shape, bool), MILLIMETRE)
    assert len(notes) == 2


def test_a_head_with_bright_fat_is_flagged_even_if_the_fat_was_marked():
    image = head_phantom(1, spacing=1.5, vessels=False, protocol=Protocol(fat=3)).image
    (note,) = warnings_for(image, image > 200, 1.5 * MILLIMETRE)
    assert "sheets or lumps" in note


def test_a_sheet_in_the_mask_is_reported_and_a_wide_vessel_is_not(head):
    mask = head.label.copy()
    mask[10:70, 10:70, 5:8] = True
    (note,) = warnings_for(head.image, mask, MILLIMETRE)
    assert "the mask holds sheets" in note
    x, y, z = np.indices(mask.shape)
    wide = head.label | (np.hypot(x - 20 - 0.4 * z, y - 20) < 6)
    assert warnings_for(head.image, wide, MILLIMETRE) == []


def test_another_modality_need_not_look_like_an_mr_angiogram(head):
    assert warnings_for(head.image.clip(max=115), head.label, MILLIMETRE, is_mr=False) == []
