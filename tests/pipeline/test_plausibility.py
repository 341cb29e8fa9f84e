import numpy as np
import pytest
from scipy import ndimage

from angiolift.phantoms import head_phantom, neck_phantom
from angiolift.phantoms.scanner import Protocol
from angiolift.pipeline.doubts import as_warnings
from angiolift.pipeline.plausibility import judge
from scripts.benchmarks.exports import EXPORTS

MILLIMETRE = np.ones(3)
SOUND = (None, [])


@pytest.fixture(scope="module")
def head():
    return head_phantom(0, spacing=1.0, shape=(100, 100, 70))


def test_angiograms_pass(head):
    assert judge(head.image, head.label, MILLIMETRE) == SOUND
    assert judge(head.image.clip(max=200), head.label, MILLIMETRE) == SOUND
    neck = neck_phantom(0)
    assert judge(neck.image, neck.label, 1.5 * MILLIMETRE) == SOUND


@pytest.mark.parametrize("name", EXPORTS)
def test_no_export_of_an_angiogram_is_refused(head, name):
    assert judge(EXPORTS[name](head.image), head.label, MILLIMETRE).refusal is None


def test_a_tight_crop_of_a_wide_vessel_passes():
    x, y, _ = np.indices((40, 40, 40))
    vessel = np.hypot(x - 20, y - 20) < 8
    image = np.random.default_rng(0).normal(100 * (x > 2) + 300 * vessel, 5)
    assert judge(image, vessel, 0.5 * MILLIMETRE) == SOUND


def test_values_that_are_not_finite_are_not_taken_for_the_brightest(head):
    image = head.image.copy()
    image[:10], image[-10:] = np.nan, np.inf
    assert judge(image, head.label, MILLIMETRE) == SOUND


def test_an_empty_or_nearly_empty_mask_is_reported(head):
    mask = np.zeros_like(head.label)
    assert judge(head.image, mask, MILLIMETRE) == (None, ["no vessel was found: the mask is empty"])
    mask[0, 0, :5] = True
    (note,) = judge(head.image, mask, MILLIMETRE).warnings
    assert "nearly empty (5 voxels)" in note


def test_each_way_to_differ_from_an_angiogram_is_named(head):
    def reason(image, mask=head.label):
        return judge(image, mask, MILLIMETRE).refusal

    rng, nothing = np.random.default_rng(0), np.zeros_like(head.label)
    lump = head.image.copy()
    lump[20:60, 20:60, 20:50] += 900
    pieces = ndimage.label(head.label)[0]
    carotid = pieces == pieces[head.label][0]
    carotid[:, :, 12:] = False
    anatomical = np.where(
        head.label, rng.normal(100, 5, carotid.shape) + 120 * carotid, head.image.clip(max=130)
    )
    hounsfield = np.where(head.image > 50, 40 + 300 * head.label, -1000) + rng.normal(0, 8, carotid.shape)
    assert "much brighter" in reason(head.image.clip(max=105))
    assert "noise" in reason(rng.rayleigh(10, head.image.shape), nothing)
    assert "sheets or lumps" in reason(lump)
    assert "too few bright vessels" in reason(anatomical, carotid)
    assert "Hounsfield" in reason(hounsfield)
    assert "2 flat values, like a mask" in reason(head.label.astype(np.uint8))
    assert "like a mask" in reason(pieces)
    assert "like a mask" in reason(np.zeros_like(head.image))


def test_each_doubt_about_an_angiogram_is_named(head):
    def doubt(image=head.image, mask=head.label, spacing=MILLIMETRE):
        refusal, (note,) = judge(image, mask, spacing)
        assert refusal is None
        return note

    assert "along every axis" in doubt(spacing=2 * MILLIMETRE)
    assert "clipped at only 1.3 times" in doubt(head.image.clip(max=128))
    assert "not in the mask" in doubt(mask=head.label & (head.image < 300))


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 1), (700, 700, 2)])
def test_any_shape_is_judged(shape):
    refusal, warnings = judge(np.random.default_rng(0).random(shape), np.zeros(shape, bool), MILLIMETRE)
    assert refusal and len(warnings) == 1


def test_a_head_with_bright_fat_is_flagged_even_if_the_fat_was_marked():
    image = head_phantom(1, spacing=1.5, vessels=False, protocol=Protocol(fat=3)).image
    (note,) = as_warnings(judge(image, image > 200, 1.5 * MILLIMETRE))
    assert "sheets or lumps" in note


def test_a_sheet_in_the_mask_is_reported_and_a_wide_vessel_is_not(head):
    mask = head.label.copy()
    mask[10:70, 10:70, 5:8] = True
    (note,) = judge(head.image, mask, MILLIMETRE).warnings
    assert "the mask holds sheets" in note
    x, y, z = np.indices(mask.shape)
    wide = head.label | (np.hypot(x - 20 - 0.4 * z, y - 20) < 6)
    assert judge(head.image, wide, MILLIMETRE) == SOUND


def test_another_modality_need_not_look_like_an_mr_angiogram(head):
    assert judge(head.image.clip(max=105), head.label, MILLIMETRE, is_mr=False) == SOUND
