import nibabel as nib
import numpy as np

from angiolift.io import read_scan
from angiolift.phantoms import head_phantom
from angiolift.training.scans import _is_in_hounsfield_units


def test_air_at_minus_1000_means_ct_and_padding_at_that_value_does_not():
    image = head_phantom(0, spacing=2.0).image
    padded = np.pad(image, 6, constant_values=-1000)
    ct = np.where(image > 50, 40, -1000) + np.random.default_rng(0).normal(0, 8, image.shape)
    for values, is_ct in ((padded, False), (ct, True), (np.pad(ct, 6, constant_values=-3024), True)):
        assert _is_in_hounsfield_units(read_scan(nib.Nifti1Image(values, np.eye(4)))) == is_ct
