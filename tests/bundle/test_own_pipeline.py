"""The network and the operators among MONAI's stock parts."""

import nibabel
import numpy as np
import torch
from monai.data import MetaTensor
from monai.inferers import SimpleInferer

import angiolift
from angiolift.pipeline.grid import NetworkGrid
from angiolift.pipeline.model import load_model
from tests.bundle.examples import run_example
from tests.cohort.scans import phantom, write_scan


def test_the_docs_example_gives_the_functions_mask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scan = write_scan(tmp_path / "scan.nii.gz", axes="SLP")
    made = run_example("In your own pipeline")
    mask = np.asarray(angiolift.segment(scan).dataobj)
    np.testing.assert_array_equal(made["mask"][0, 0], mask)
    np.testing.assert_allclose(made["mask"].affine.squeeze(), nibabel.load(scan).affine)
    # Every view holds the brightest vessel voxel, so all four add up there.
    assert made["smeared"].max() == 4 * (made["image"] * made["mask"]).max() > 0


def test_the_bare_network_takes_a_batch_of_metatensors():
    grid, network = NetworkGrid(phantom().image.shape, phantom().affine), load_model().network
    volumes = torch.stack([grid.prepare(phantom(seed).image) for seed in (0, 1)])[:, None]
    with torch.no_grad():
        logits = SimpleInferer()(MetaTensor(volumes), network)
    for seed in (0, 1):
        expected = angiolift.segment(nibabel.Nifti1Image(phantom(seed).image, phantom(seed).affine))
        np.testing.assert_array_equal(logits[seed, 0] > 0, expected.dataobj)
