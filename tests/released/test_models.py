"""Runs and a packed bundle as release 0.1.0 wrote them, and the masks that it made of one phantom.

`run` is a small `lift`, two epochs old. `tuned` describes a fine-tuning of the bundle's weights, and shares
them to save space. The bundle is without its code, as an installed angiolift takes that part.
"""

import hashlib
import json
import shutil
from pathlib import Path

import monai.bundle
import nibabel
import numpy as np
import pytest
import torch
from monai.transforms import LoadImage

from angiolift.datasets import Case, Split
from angiolift.pipeline.description import format_1_steps
from angiolift.pipeline.inferer import ScanInferer
from angiolift.pipeline.model import load_model
from angiolift.pipeline.segmenter import Segmenter
from tests.cohort.scans import command, read_table

RELEASED = Path(__file__).parent / "0.1.0"
SCAN, LABEL = RELEASED / "scan.nii.gz", RELEASED / "label.nii.gz"


@pytest.fixture
def stored(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "stored")
    shutil.copy(folder / "bundle/models/model.pt", folder / "tuned")
    Split([Case("scan", SCAN, LABEL)]).save(folder / "run" / "split.json")
    return folder


def assert_as_released(mask, name):
    """Another processor may round a voxel or two the other way."""
    assert np.count_nonzero(np.asarray(mask) != np.load(RELEASED / "masks.npz")[name]) <= 2


@pytest.mark.parametrize(
    ("name", "folder"), [("bundle", "bundle/models"), ("run", "run"), ("tuned", "tuned")]
)
def test_a_model_gives_the_masks_it_gave(stored, name, folder):
    segmenter, scan = Segmenter(stored / folder, device="cpu", force=True), nibabel.load(SCAN)
    thick = nibabel.Nifti1Image(np.asarray(scan.dataobj), scan.affine @ np.diag([2.2, 1, 1, 1]))
    assert_as_released(segmenter(scan).mask.dataobj, f"{name}_plain")
    assert_as_released(segmenter(thick).mask.dataobj, f"{name}_thick")
    # Folders of masks know their model by this.
    content = b"".join((stored / folder / file).read_bytes() for file in ("model.json", "model.pt"))
    assert segmenter.model.digest == hashlib.sha256(content).hexdigest()


def test_a_run_resumes_from_its_checkpoint(stored):
    before = read_table(stored / "run" / "history.csv")
    command("train", "--output", stored / "run", "--resume", "--max_minutes", 1e-3)
    assert read_table(stored / "run" / "history.csv") == before
    command("train", "--output", stored / "run", "--resume", "--max_epochs", 3)
    *earlier, last = read_table(stored / "run" / "history.csv")
    assert (earlier, last["steps"]) == (before, "300")
    assert float(last["train_loss"]) < float(before[0]["train_loss"])
    assert load_model(stored / "run").info.preprocessing == format_1_steps()


def test_fine_tuning_keeps_its_layers_and_normalisation(stored, tmp_path):
    brief = ["--max_epochs", 1, "--steps_per_epoch", 1, "--learning_rate", 1e-9]
    command(
        "train",
        stored / "run/split.json",
        "--output",
        tmp_path / "new",
        "--init_from",
        stored / "tuned",
        *brief,
    )
    assert json.loads((tmp_path / "new" / "model.json").read_text())["preprocessing"] == format_1_steps()
    assert_as_released(Segmenter(tmp_path / "new", force=True)(SCAN).mask.dataobj, "tuned_plain")


@pytest.mark.parametrize("kind", ["train", "infer"])
def test_a_bundle_loads(stored, kind):
    network = monai.bundle.load("bundle", bundle_dir=stored, workflow_type=kind, device="cpu").eval()
    image = LoadImage(ensure_channel_first=True)(SCAN)[None]
    assert_as_released(ScanInferer([[0.3] * 3, [1.5] * 3])(image, network)[0, 0] > 0, "bundle_plain")


def test_a_bundles_configs_run(stored, tmp_path):
    def run(config, **settings):
        monai.bundle.run(config_file=str(stored / "bundle/configs" / config), logging_file=False, **settings)

    labelled = stored / "run" / "split.json"
    run("inference.yaml", dataset_dir=SCAN, output_dir=tmp_path / "masks")
    run("evaluate.yaml", dataset_dir=labelled, output_dir=tmp_path / "scores")
    for folder in ("masks", "scores"):
        assert_as_released(nibabel.load(tmp_path / folder / "scan.nii.gz").dataobj, "bundle_plain")
    still = {"max_epochs": 1, "steps_per_epoch": 1, "learning_rate": 1e-9}
    run("train.yaml", dataset_dir=labelled, output_dir=tmp_path / "new", init_from="shipped", **still)
    torch.testing.assert_close(
        *(load_model(folder).network.state_dict() for folder in (tmp_path / "new", stored / "bundle/models"))
    )
