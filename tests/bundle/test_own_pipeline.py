"""The network and the operators among MONAI's stock parts."""

import nibabel
import numpy as np
import torch
from monai.data import DataLoader, Dataset, MetaTensor
from monai.inferers import SimpleInferer
from monai.transforms import Compose

import angiolift
from angiolift.bundle.transforms import LoadScand
from angiolift.pipeline.grid import NetworkGrid
from angiolift.pipeline.model import load_model
from angiolift.pipeline.steps import MeasureLevelsd, Normalised, Orientd
from tests.bundle.examples import run_example
from tests.cohort.scans import dice, phantom, write_scan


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
            torch.testing.assert_close(
                logits[seed].as_subclass(torch.Tensor), network(volumes[seed : seed + 1])[0]
            )
    assert dice(logits[0, 0].numpy(), phantom().label) > 0.7


def test_our_reader_and_steps_go_into_monais_loader(tmp_path):
    scan, model = write_scan(tmp_path / "scan.nii", axes="SLP"), load_model()
    by_hand = [Orientd(), MeasureLevelsd(model.info.preprocessing[1]["method"]), Normalised()]
    expected = NetworkGrid(phantom().image.shape, phantom().affine).prepare(phantom().image)
    for steps in ([model.preprocessing], by_hand):
        (batch,) = DataLoader(Dataset([{"image": scan}], Compose([LoadScand(), *steps])))
        torch.testing.assert_close(batch["image"].as_tensor()[0, 0], expected)
        np.testing.assert_allclose(batch["image"].affine.squeeze(), phantom().affine, atol=1e-4)
