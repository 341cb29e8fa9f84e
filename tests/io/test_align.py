import nibabel
import numpy as np
import pytest

from angiolift.io import align_to
from tests.io.builders import oblique, refusal, volume

SCAN = nibabel.Nifti1Image(volume(), oblique())


def test_rounding_and_another_unit_are_the_same_grid():
    label = nibabel.Nifti1Image(volume(), np.diag([1e3, 1e3, 1e3, 1]) @ oblique(origin=(-20.5, 31.2, 7.05)))
    label.header.set_xyzt_units("micron")
    np.testing.assert_array_equal(align_to(label, SCAN), volume())


@pytest.mark.parametrize(
    ("shape", "affine"),
    [
        ((7, 6, 4), oblique()),
        ((7, 6, 5), oblique() @ nibabel.affines.from_matvec(np.eye(3), (0.5, 0, 0))),
        ((7, 6, 5), oblique(spacing=(0.55, 0.6, 0.8))),
        ((7, 6, 5), oblique(degrees=(0, 0, 0))),
        ((7, 6, 5), oblique(spacing=(-0.5, 0.6, 0.8))),
        ((7, 6, 5), np.eye(4)),
    ],
)
def test_another_grid_is_refused(shape, affine):
    assert "another grid" in refusal(align_to, nibabel.Nifti1Image(volume(shape), affine), SCAN)
