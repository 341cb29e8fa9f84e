import numpy as np
from scipy import ndimage

from angiolift.phantoms import neck_phantom


def test_two_carotids_are_labelled_among_vessels_as_bright():
    phantom = neck_phantom(0)
    assert phantom.image.shape == (128, 96, 112)
    assert ndimage.label(phantom.label, np.ones((3, 3, 3)))[1] == 2
    assert 0.2 < phantom.label[phantom.image > 250].mean() < 0.5
    np.testing.assert_array_equal(phantom.image, neck_phantom(0).image)
