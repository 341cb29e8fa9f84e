import numpy as np
import pytest
import torch

from angiolift.phantoms import head_phantom
from angiolift.pipeline.intensity import normalise
from angiolift.pipeline.levels import AIR, METHODS, measure_levels

X, Y, Z = np.ogrid[:96, :96, :80]
HEAD = (X - 48) ** 2 + (Y - 48) ** 2 + (Z - 40) ** 2 < 38**2
VESSEL = HEAD & ((X - 48) ** 2 + (Y - 48) ** 2 < 3**2)


def magnitude(signal):
    rng = np.random.default_rng(0)
    return np.hypot(signal + rng.normal(0, 5, signal.shape), rng.normal(0, 5, signal.shape))


def normalised(values, method="tissue"):
    return normalise(torch.from_numpy(values), measure_levels(values, method)).numpy()


@pytest.fixture(scope="module")
def head():
    return magnitude(100.0 * HEAD + 300 * VESSEL)


def test_tissue_becomes_zero_and_no_signal_air(head):
    result = normalised(head)
    assert np.median(result[HEAD]) == pytest.approx(0, abs=0.02)
    assert result.min() == pytest.approx(AIR)
    assert result.dtype == np.float32


@pytest.mark.parametrize("ceiling", [np.inf, 220])
@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (37, 500), (1, -1024)])
@pytest.mark.parametrize("method", METHODS)
def test_scale_and_offset_change_nothing(head, ceiling, scale, offset, method):
    scan = head.clip(max=ceiling)
    np.testing.assert_allclose(normalised(scan * scale + offset, method), normalised(scan, method), atol=2e-3)


@pytest.mark.parametrize("gamma", [0.4, 0.5, 0.8, 1.25, 2, 2.5])
def test_texture_leaves_a_raw_scan_alone_and_of_any_gamma_no_more_than_a_mild_one(gamma):
    scan = head_phantom(0, spacing=1.5).image
    assert measure_levels(scan, "texture").power == 1
    assert 0.7 < gamma * measure_levels(scan**gamma, "texture").power < 1.4


@pytest.mark.parametrize("value", [-100, -1024, -32768])
def test_texture_ignores_negative_padding(head, value):
    padded = normalised(np.pad(head, 6, constant_values=value), "texture")
    np.testing.assert_allclose(padded[6:-6, 6:-6, 6:-6][HEAD], normalised(head, "texture")[HEAD], atol=0.1)
    np.testing.assert_allclose(padded[0], AIR, atol=1e-5)


@pytest.mark.parametrize("export", [lambda x: x * (x > 125), lambda x: (x - 100).clip(0)])
def test_texture_puts_tissue_back_under_a_zeroed_or_subtracted_background(export):
    head = head_phantom(0, spacing=1.5)
    result, raw = normalised(export(head.image), "texture"), normalised(head.image, "texture")
    assert np.median(result[abs(raw) < 0.1]) == pytest.approx(0, abs=0.25)
    assert 0.6 < np.median(result[head.label]) / np.median(raw[head.label]) < 1.7


def test_padding_changes_nothing(head):
    assert measure_levels(np.pad(head, 70)).tissue == pytest.approx(measure_levels(head).tissue, rel=0.02)


def test_clipped_blood_is_raised_to_its_level_and_fat_is_not(head):
    scan = head.copy()
    scan[30:36, 30:60, 30:50] = 190
    whole, clipped = normalised(scan), normalised(scan.clip(max=220))
    assert np.median(clipped[VESSEL]) == pytest.approx(np.median(whole[VESSEL]), abs=0.05)
    np.testing.assert_allclose(clipped[~VESSEL], whole[~VESSEL], atol=1e-3)


def test_nothing_is_raised_without_clipping_or_when_tissue_itself_is_clipped():
    fat = magnitude(100.0 * HEAD + 100 * VESSEL)
    assert measure_levels(fat).clipped_off == 0
    assert measure_levels(fat.clip(max=105)).clipped_off == 0


@pytest.mark.parametrize("radius", [3, 7, 10, 12])
def test_a_vessel_that_fills_a_crop_is_not_taken_for_tissue(radius):
    x, y, _ = np.indices((40, 40, 30))
    crop = magnitude(np.where(np.hypot(x - 20, y - 20) < radius, 350.0, 100.0 * (x > 3)))
    assert measure_levels(crop).tissue == pytest.approx(100, rel=0.1)


def test_vessels_on_a_background_of_zero_are_not_taken_for_tissue():
    slanted = np.hypot(X - Z, Y - Z) < 3
    textured = slanted * np.random.default_rng(0).normal(400, 5, slanted.shape)
    assert measure_levels(textured).tissue == pytest.approx(100, rel=0.02)
    levels = measure_levels(300.0 * slanted)
    assert (levels.floor, levels.tissue) == (-100, 0)


@pytest.mark.parametrize("method", METHODS)
def test_values_that_are_not_finite_become_air(head, method):
    scan = head.copy()
    scan[48, 48, 40:43] = np.nan, np.inf, -np.inf
    result = normalised(scan, method)
    np.testing.assert_allclose(result[48, 48, 40:43], AIR, rtol=1e-6)
    assert np.isfinite(result).all()


@pytest.mark.parametrize("value", [0, 7, np.nan])
@pytest.mark.parametrize("method", METHODS)
def test_a_constant_scan_is_all_air(value, method):
    np.testing.assert_allclose(normalised(np.full((9, 9, 9), value, np.float32), method), AIR, rtol=1e-6)


def test_a_signal_that_the_lattice_misses_is_found():
    scan = np.zeros((130, 130, 130), np.uint8)
    scan[1, 1, 1] = 9
    assert normalised(scan)[1, 1, 1] > 1
