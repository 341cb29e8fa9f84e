import numpy as np
import pytest

from angiolift.cli import main
from angiolift.io import read_label, read_scan
from angiolift.phantoms import neck_phantom


def test_writes_a_training_set_and_never_over_one(tmp_path):
    arguments = ["phantoms", "neck", "--output", str(tmp_path / "set"), "--count", "1", "--seed", "4"]
    assert not main(arguments)
    phantom = neck_phantom(4)
    np.testing.assert_array_equal(read_scan(tmp_path / "set/images/neck0004.nii.gz").voxels, phantom.image)
    np.testing.assert_array_equal(read_label(tmp_path / "set/labels/neck0004.nii.gz").voxels, phantom.label)
    with pytest.raises(SystemExit, match="already exists"):
        main(arguments)
