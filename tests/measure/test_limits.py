"""Masks that are no vessels are measured or refused without work that outgrows them."""

import nibabel as nib
import numpy as np
import pytest

from angiolift.errors import InputError
from angiolift.measure import measure, skeleton


def mask_of(marked):
    return nib.Nifti1Image(marked.astype(np.uint8), np.eye(4))


def noise(share, side):
    return mask_of(np.random.default_rng(0).random((side,) * 3) < share)


def test_a_large_solid_is_refused():
    with pytest.raises(InputError, match="a solid of 1,000,000 voxels"):
        measure(mask_of(np.pad(np.ones((100,) * 3, bool), 1)))


def test_a_small_solid_is_measured():
    result = measure(mask_of(np.pad(np.ones((24,) * 3, bool), 2)))
    assert (result.volume_mm3, result.findings) == (24**3, [])


def test_dense_noise_is_refused():
    with pytest.raises(InputError, match="loops, and the limit is 5,000"):
        measure(noise(0.3, 70))


def test_sparse_noise_is_refused_by_its_branches(monkeypatch):
    monkeypatch.setattr(skeleton, "MAX_BRANCHES", 100)
    with pytest.raises(InputError, match="branches, and the limit is 100"):
        measure(noise(0.08, 30))
