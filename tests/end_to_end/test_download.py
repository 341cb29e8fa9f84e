"""A packed run, fetched by `monai.bundle.download` into a project where angiolift is not installed."""

import functools
import threading
import zipfile
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import monai.bundle
import numpy as np
import pytest
import torch

import angiolift
from angiolift.bundle.pack import bundle_files
from angiolift.networks import build_network, complete_settings
from angiolift.pipeline.model import ModelInfo, load_model, save_model
from tests.bundle.examples import example
from tests.cohort.scans import command, in_ras, other_model, read_table, write_set
from tests.end_to_end.processes import LOOPBACK, QUICK_TRAINING, python_without_angiolift, run


@contextmanager
def serving(run_folder, served):
    """The address of the packed run."""
    command("pack", "--output", served / "angiolift.zip", "--model", run_folder)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer((LOOPBACK, 0), handler) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", LOOPBACK)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}/angiolift.zip"
        finally:
            server.shutdown()


def download(run_folder, project):
    with serving(run_folder, project.parent / "served") as url:
        monai.bundle.download("angiolift", url=url, bundle_dir=project)
    return project / "angiolift"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return python_without_angiolift(tmp_path_factory.mktemp("environment"))


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("lift", {"rounds": 1, "voxel_width": 8}),
        (
            "UNet",
            {"spatial_dims": 3, "in_channels": 1, "out_channels": 1, "channels": [2, 4], "strides": [2]},
        ),
    ],
)
def test_load_gives_the_runs_own_network(tmp_path, python, architecture, settings):
    settings = complete_settings(architecture, settings)
    weights = build_network(architecture, settings).state_dict()
    window = [8] * 3 if architecture == "UNet" else None
    save_model(
        tmp_path / "run", weights, ModelInfo(architecture, settings, [[1] * 3] * 2, False, window=window)
    )
    with serving(tmp_path / "run", tmp_path / "served") as url:
        script = f"""URL = {url!r}
{example("Sharing a model")}
import torch
torch.save(network.state_dict(), "train.pt")
network = monai.bundle.load("angiolift", bundle_dir="bundles", workflow_type="infer")
torch.save(network.state_dict(), "infer.pt")
"""
        run(python, "-c", script, cwd=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"run", "served", "bundles", "train.pt", "infer.pt"}
    for kind in ("train", "infer"):
        torch.testing.assert_close(torch.load(tmp_path / f"{kind}.pt", "cpu"), weights, rtol=0, atol=0)


def test_it_runs_with_nothing_installed_and_beside_another_bundle(tmp_path, python):
    tuned = other_model(tmp_path / "tuned")
    project = download(tuned, tmp_path / "project").parent
    scan = write_set(project / "set", 1) / "images" / "s0.nii.gz"
    for folder in ("configs", "scripts"):
        (project / "other" / folder).mkdir(parents=True)
    (project / "other" / "configs" / "a.yaml").write_text("run: {_target_: scripts.own.work}")
    (project / "other" / "scripts" / "own.py").write_text("def work(): print('the other bundle ran')")
    script = """
import sys
from monai.bundle import run
def other():
    run(config_file="other/configs/a.yaml")
    assert "other" in sys.modules["scripts.own"].__file__
run("inference", config_file="angiolift/configs/inference.yaml", dataset_dir="set/images", output_dir="masks")
other()
run("training", config_file="angiolift/configs/train.yaml", dataset_dir="set", output_dir="run",
    init_from="shipped", max_epochs=1, steps_per_epoch=3)
other()
"""
    assert run(python, "-c", script, cwd=project).count("the other bundle ran") == 2
    (row,) = read_table(project / "masks" / "masks.csv")
    assert row["model_sha256"] == load_model(tuned).digest
    assert in_ras(project / "masks" / row["mask"]).sum() == np.sum(
        angiolift.segment(scan, model=tuned).dataobj
    )
    assert load_model(project / "run").digest != load_model(project / "angiolift" / "models").digest

    # From the shell, where the bundle itself is all that says where its code is.
    training = ["run", "training", "--config_file", project / "angiolift" / "configs" / "train.yaml"]
    options = ["--dataset_dir", project / "set", "--output_dir", '"2024.10"', *QUICK_TRAINING]
    run(python, "-m", "monai.bundle", *training, *options, cwd=project / "other")
    assert load_model(project / "other" / "2024.10").info.architecture == "lift"


def test_a_downloaded_bundle_uses_its_own_weights_where_angiolift_is_installed(tmp_path):
    bundle = download(other_model(tmp_path / "tuned"), tmp_path / "project")
    scans = write_set(tmp_path / "set", 1) / "images"
    config = str(bundle / "configs" / "inference.yaml")
    monai.bundle.run(config_file=config, logging_file=False, dataset_dir=scans, output_dir=tmp_path / "masks")
    assert (
        read_table(tmp_path / "masks" / "masks.csv")[0]["model_sha256"]
        == load_model(tmp_path / "tuned").digest
    )


def test_a_zip_has_one_top_folder_names_no_scan_and_is_not_overwritten(tmp_path):
    (other_model(tmp_path / "run") / "split.json").write_text("paths of patients' scans")
    command("pack", "--output", tmp_path / "a.zip", "--model", tmp_path / "run")
    names = zipfile.ZipFile(tmp_path / "a.zip").namelist()
    assert {name.split("/")[0] for name in names} == {"angiolift"}
    assert not [name for name in names if name.endswith(("split.json", ".pyc"))]
    assert {"angiolift/models/arteries/model.npz", "angiolift/configs/train_arteries.yaml"} <= set(names)
    with pytest.raises(SystemExit, match="already exists"):
        command("pack", "--output", tmp_path / "a.zip")


def test_a_licence_follows_its_weights_and_no_others(tmp_path):
    parent, brief = other_model(tmp_path / "parent"), ["--max_epochs", 1, "--steps_per_epoch", 1]
    assert "models/LICENSE" not in bundle_files(parent)
    (parent / "LICENSE").write_text("Share alike.")
    command("train", write_set(tmp_path / "set", 1), "-o", tmp_path / "run", "--init_from", parent, *brief)
    assert bundle_files(tmp_path / "run")["models/LICENSE"] == b"Share alike."
