"""Files written by scanners and other programs, against values from independent readers."""

import json

import nibabel
import numpy as np

from angiolift.io import (
    read_scan,
)
from tests.io.builders import refusal

CAUSES = ("4D", "uneven slice spacing", "mixed slice orientations", "gantry tilt")


def cases(folder, expect):
    found = [case for case in json.loads((folder / "manifest.json").read_text()) if case["expect"] == expect]
    assert found
    return found


def test_readable_files_have_the_stated_geometry_and_values(format_files):
    for case in cases(format_files, "read"):
        scan = read_scan(format_files / case["path"])
        array, affine, name = scan.axes.orient(scan.voxels), scan.axes.affine, case["path"]
        centre = nibabel.affines.apply_affine(affine, (np.array(array.shape) - 1) / 2)
        assert list(array.shape) == case["ras_shape"], name
        assert np.allclose(nibabel.affines.voxel_sizes(affine), case["ras_spacing_mm"], 0, 1e-3), name
        assert np.allclose(centre, case["centre_ras_mm"], 0, 5e-3), name
        assert np.isclose(array.sum(dtype=float), case["intensity_sum"], 1e-5), name
        for *index, value in case["ras_probes"]:
            assert np.isclose(array[tuple(index)], value, 1e-4, 1e-3), name
        if case["reference"]:
            reference = nibabel.as_closest_canonical(nibabel.load(format_files / case["reference"]))
            assert np.allclose(affine, reference.affine, 0, 5e-3), name
            assert np.allclose(array, reference.get_fdata().squeeze(), 1e-4, 1e-3), name


def test_the_others_are_refused_for_the_stated_cause(format_files):
    for case in cases(format_files, "refuse"):
        message = refusal(read_scan, format_files / case["path"])
        assert case["path"] in message
        assert next(cause for cause in CAUSES if cause in case["cause"]) in message
