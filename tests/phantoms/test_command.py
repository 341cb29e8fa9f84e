import numpy as np
import pytest

from angiolift.cli import main
from angiolift.io import load_mask, load_scan, voxels
from angiolift.phantoms import neck_phantom


def test_writes_a_training_set_and_never_over_one(tmp_path):
    arguments = ["phantoms", "neck", "--output", str(tmp_path / "set"), "--count", "1", "--seed", "4"]
    assert not main(arguments)
    phantom = neck_phantom(4)
    np.testing.assert_array_equal(voxels(load_scan(tmp_path / "set/images/neck0004.nii.gz")), phantom.image)
    np.testing.assert_array_equal(voxels(load_mask(tmp_path / "set/labels/neck0004.nii.gz")), phantom.label)
    with pytest.raises(SystemExit, match="already exists"):
        main(arguments)
