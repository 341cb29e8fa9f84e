"""Tracing takes most of a minute, so one trace serves both formats."""

import json
import subprocess
import sys

import nibabel
import numpy as np
import onnxruntime
import pytest
import torch

import angiolift
from angiolift.bundle.export import save_exported, trace
from angiolift.networks import build_network, complete_settings
from angiolift.phantoms import head_phantom
from angiolift.pipeline.grid import NetworkGrid
from angiolift.pipeline.model import ModelInfo, load_model, save_model
from angiolift.pipeline.predict import predict
from tests.bundle.examples import run_example
from tests.cohort.scans import command, dice


@pytest.fixture(scope="module")
def head():
    return head_phantom(3, spacing=0.8, shape=(96, 85, 70))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("exported"), load_model()
    program = trace(model)
    for name in ("vessels.onnx", "vessels.pt2"):
        save_exported(program, model, folder / name)
    return folder


def open_exported(path):
    """The network, and the description that came with it."""
    if path.suffix == ".pt2":
        extra = {"angiolift": ""}
        return torch.export.load(path, extra_files=extra).module(), json.loads(extra["angiolift"])
    session = onnxruntime.InferenceSession(path)

    def network(image):
        return torch.from_numpy(session.run(None, {"image": image.numpy()})[0])

    return network, json.loads(session.get_modelmeta().custom_metadata_map["angiolift"])


@pytest.mark.parametrize("name", ["vessels.onnx", "vessels.pt2"])
@torch.no_grad()
def test_any_size_gives_the_networks_mask(exported, head, name):
    model, (network, description) = load_model(), open_exported(exported / name)
    assert (description["model_sha256"], description["spacing_mm"]) == (model.digest, model.info.spacing_mm)
    whole = NetworkGrid(head.image.shape, head.affine).prepare(head.image)
    for volume in (whole, whole[:64, :64, :64], whole[40:47], whole[:, 30:46], whole[:, :, 31:34]):
        volume = volume.contiguous()[None, None]
        assert dice((network(volume) > 0).numpy(), (model.network(volume) > 0).numpy()) >= 0.999
    for nothing in (torch.full((1, 1, 33, 20, 17), -1.3), torch.zeros(1, 1, 2, 2, 2)):  # No voxel passes.
        torch.testing.assert_close(network(nothing), model.network(nothing), atol=1e-3, rtol=0)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_onnx_needs_no_copy_of_the_volume_for_each_voxel_of_a_window(exported):
    script = """
import numpy, onnxruntime, pathlib
session = onnxruntime.InferenceSession("vessels.onnx")
image = numpy.full((1, 1, 160, 160, 160), -1.3, "float32")
image[:, :, 80:83, 80:83] = 2
assert session.run(None, {"image": image})[0].max() > 0
print(pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
"""
    kilobytes = int(subprocess.check_output([sys.executable, "-c", script], cwd=exported))
    assert 1024 * kilobytes / 160**3 < 150  # Such copies would take 500 bytes a voxel.


def test_the_docs_example_needs_nothing_of_ours(exported, head, monkeypatch):
    monkeypatch.chdir(exported)
    scan = nibabel.Nifti1Image(head.image, head.affine)
    scan.slicer[::-1].to_filename("scan.nii.gz")
    mask = np.asarray(run_example("Export")["mask"].dataobj)
    assert dice(mask, np.asarray(angiolift.segment(scan).dataobj)) > 0.98


@torch.no_grad()
def test_the_papers_network_is_exported_for_one_size(tmp_path):
    settings = complete_settings("paper", {"features": [4] * 5})
    network = build_network("paper", settings).eval()
    network.backshift.zero_()  # Or random weights would give one value everywhere.
    save_model(tmp_path, network.state_dict(), ModelInfo("paper", settings, [[1] * 3] * 2, False))
    arguments = ["export", "--model", tmp_path, "--output", tmp_path / "a.onnx"]
    with pytest.raises(SystemExit, match="give --shape"):
        command(*arguments)
    command(*arguments, "--shape", 20, 17, 9)
    volume = torch.randn(1, 1, 20, 17, 9, generator=torch.Generator().manual_seed(0))
    assert network(volume).std() > 0
    torch.testing.assert_close(open_exported(tmp_path / "a.onnx")[0](volume), network(volume))


@torch.no_grad()
def test_one_of_monais_networks_is_exported_with_its_windows(tmp_path):
    settings = {"spatial_dims": 3, "in_channels": 1, "out_channels": 1, "channels": [2, 4], "strides": [2]}
    info = ModelInfo("UNet", settings, [[1] * 3] * 2, False, window=[8, 8, 8])
    save_model(tmp_path, build_network("UNet", settings).state_dict(), info)
    command("export", "--model", tmp_path, "--output", tmp_path / "a.onnx", "--shape", 11, 8, 5)
    volume = torch.randn(1, 1, 11, 8, 5, generator=torch.Generator().manual_seed(0))
    network, description = open_exported(tmp_path / "a.onnx")
    expected = predict(load_model(tmp_path).network, volume, info)
    torch.testing.assert_close(network(volume), expected, atol=1e-4, rtol=0)
    assert description["preprocessing"] == info.preprocessing


def test_refusals_come_before_the_work(tmp_path):
    (tmp_path / "a.onnx").write_text("kept")
    for name, message in (("a.onnx", "already exists"), ("a.pt", "end it in .onnx")):
        with pytest.raises(SystemExit, match=message):
            command("export", "--output", tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
