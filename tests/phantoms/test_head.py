import numpy as np
import pytest
from nibabel.affines import apply_affine
from scipy import ndimage

from angiolift.phantoms import head_phantom
from angiolift.phantoms.scanner import Protocol

SMALL = {"spacing": 1.0, "shape": (60, 60, 80)}


def test_a_seed_fixes_the_phantom():
    first, again, other = (head_phantom(seed, **SMALL) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.image, again.image)
    assert first.lesions == again.lesions
    assert (first.label != other.label).any()


def test_a_whole_head_has_three_bright_trees():
    phantom = head_phantom(0, spacing=1.0)
    assert ndimage.label(phantom.label, np.ones((3, 3, 3)))[1] == 3
    assert np.median(phantom.image[phantom.label]) > 150
    np.testing.assert_array_equal(phantom.mask().affine, phantom.scan().affine)


def test_lesions_are_where_and_as_wide_as_their_records_say():
    phantom = head_phantom(3, spacing=0.5, shape=(150, 140, 130), stenoses=2, aneurysms=2)
    assert sorted(lesion.kind for lesion in phantom.lesions) == ["aneurysm"] * 2 + ["stenosis"] * 2
    background = apply_affine(
        phantom.affine, np.argwhere(ndimage.binary_dilation(phantom.label) & ~phantom.label)
    )
    for lesion in phantom.lesions:
        to_wall = np.linalg.norm(background - lesion.position_ras_mm, axis=1).min()
        assert 2 * to_wall == pytest.approx(lesion.diameter_mm, abs=0.5)


def test_tissue_alone_has_no_label():
    phantom = head_phantom(0, vessels=False, **SMALL)
    assert not phantom.label.any() and not phantom.lesions


def test_the_protocol_clips_subtracts_and_strips():
    plain = head_phantom(0, **SMALL)
    assert head_phantom(0, protocol=Protocol(ceiling=2), **SMALL).image.max() == 200
    subtracted = head_phantom(0, protocol=Protocol(background=0), **SMALL)
    assert np.median(subtracted.image) < 15 and np.median(subtracted.image[subtracted.label]) > 150
    stripped = head_phantom(0, protocol=Protocol(skull_stripped=True), **SMALL)
    assert 0 < stripped.label.sum() < plain.label.sum()
    assert stripped.image[stripped.label].all() and not stripped.image.all()
