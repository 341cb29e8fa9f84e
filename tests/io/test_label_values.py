import nibabel
import numpy as np
import pytest
from scipy import ndimage

from angiolift.io import read_label, read_scan
from tests.io.builders import refusal, tube, volume

MARKED = tube((32, 28, 24))
HALVES = MARKED * np.where(np.arange(24) < 12, 1, 255)


def image(array):
    return nibabel.Nifti1Image(array, np.eye(4), dtype=array.dtype)


def blurred(order, scale=1.0):
    return ndimage.shift(MARKED * scale, (0.3, 0.4, 0.2), order=order)


@pytest.mark.parametrize(
    ("stored", "values"),
    [
        (MARKED.astype(np.int64) * 255, MARKED * 255),
        (MARKED * 0.9999 + 1e-5, MARKED),
        (MARKED * 0.3, MARKED),
        (np.where(MARKED, 1.0, np.nan), MARKED),
        (HALVES.astype(np.float32), HALVES),
        (MARKED * (np.arange(24, dtype=np.int16) // 3 * 150),) * 2,
    ],
)
def test_classes_keep_their_values(stored, values):
    label = read_label(image(stored))
    np.testing.assert_array_equal(label.voxels, values)
    assert label.voxels.dtype.kind == "u" and label.notes == []
    np.testing.assert_array_equal(label.vessels(), MARKED)
    np.testing.assert_array_equal(label.vessels([255]), values == 255)


GRADED = {
    "linear": lambda: blurred(1),
    "cubic": lambda: blurred(3),
    "bytes": lambda: blurred(1, 255.0).round().astype(np.uint8),
    "smoothed": lambda: ndimage.gaussian_filter(MARKED * 1.0, 0.8),
    "probabilities": lambda: 1 / (1 + np.exp(6 - 12 * ndimage.gaussian_filter(MARKED * 1.0, 0.8))),
}


@pytest.mark.parametrize("kind", GRADED)
def test_a_graded_label_is_cut_at_one_half(kind):
    label = read_label(image(GRADED[kind]()))
    assert label.voxels.max() == 1 and "graded" in label.notes[0]
    assert label.voxels.sum() == pytest.approx(MARKED.sum(), rel=0.1)


def head():
    """Tissue in air, with a bright vessel."""
    inside = np.linalg.norm(np.indices(MARKED.shape).T - (16, 14, 12), axis=-1).T < 11
    return inside * (100 + volume(MARKED.shape) // 30) + 400 * MARKED


NO_MASKS = {
    "a scan": head,
    "scaled to 1": lambda: head() / head().max(),
    "clipped to bytes": lambda: np.minimum(head() * 1.2, 255).astype(np.uint8),
    "z-scored": lambda: (head() - head().mean()) / head().std(),
    "enlarged": lambda: np.kron(head(), np.ones((2, 2, 2), np.int16)),
    "noise": lambda: volume() / 1000,
    "blended classes": lambda: blurred(1, 7.0),
    "logits": lambda: 12 * blurred(1) - 6,
}


@pytest.mark.parametrize("kind", NO_MASKS)
def test_what_is_no_mask_is_refused(kind):
    assert "not a mask" in refusal(read_label, image(NO_MASKS[kind]()))


def test_a_background_other_than_zero_needs_its_values_named():
    label = read_label(image(MARKED.astype(np.uint8) + 1))
    assert "no voxel is 0" in refusal(label.vessels)
    np.testing.assert_array_equal(label.vessels([2]), MARKED)


def test_real_scans_are_no_masks_however_they_are_scaled(real_data):
    for path in real_data / "topcow/circle_scan.mha", min((real_data / "bullitt/val/images").iterdir()):
        values = read_scan(path).voxels.astype(np.float32)
        clipped = np.minimum(values / np.percentile(values, 99), 1)
        subtracted = np.maximum(values - np.percentile(values, 90), 0)
        for array in values, values / values.max(), clipped, (clipped * 255).astype(np.uint8), subtracted:
            assert "not a mask" in refusal(read_label, image(array))
