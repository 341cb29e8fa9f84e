"""Swapping the parts of configs/train.yaml, as docs/monai.md shows it."""

import json

import monai.bundle
import numpy as np
import pytest
import torch
import yaml
from monai.networks.nets import UNet

import angiolift
from angiolift.bundle.training import train
from angiolift.files import BUNDLE_ROOT
from angiolift.pipeline.model import load_model, save_model
from angiolift.pipeline.steps import Normalised
from angiolift.training.phantoms import Phantoms
from tests.bundle.examples import example
from tests.cohort.scans import command, dice, in_ras, phantom, read_table, run_config, write_scan

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Of barely trained models' masks.

SWAPS = yaml.safe_load(example("Swapping parts", "yaml"))
LOSS, NETWORK, SMOOTHING = ({name: value} for name, value in SWAPS.items())
BRIEF = {"max_epochs": 1, "steps_per_epoch": 2}
# Weights that hardly move, so that a mask shows what the preprocessing did.
STILL = BRIEF | {"init_from": "shipped", "learning_rate": 1e-9}


def with_overlay(overlay, run, **settings):
    path = run.with_suffix(".yaml")
    path.write_text(yaml.safe_dump(overlay))
    files = [str(BUNDLE_ROOT / "configs" / "train.yaml"), str(path)]
    monai.bundle.run(config_file=files, logging_file=False, output_dir=run, **settings)
    return run


def step(name, **arguments):
    return {"+preprocessing#transforms": [{"_target_": name, **arguments}]}


def validated(run):
    """The run's own Dice on its validation scan, and that of the mask from `--model`."""
    (case,) = json.loads((run / "split.json").read_text())["validation"]
    angiolift.segment(case["image"], model=run, force=True).to_filename(run / "mask.nii")
    own = float(read_table(run / "history.csv")[-1]["val_dice"])
    return own, dice(in_ras(run / "mask.nii"), in_ras(case["label"]))


def test_lift_learns_by_one_of_monais_losses(dataset, tmp_path):
    runs = [
        with_overlay(overlay, tmp_path / name, dataset_dir=dataset, **BRIEF)
        for name, overlay in (("focal", LOSS), ("usual", {"seed": 0}))
    ]
    focal, usual = (load_model(run).network.voxels.logit.weight for run in runs)
    assert not torch.equal(focal, usual)
    assert float(read_table(runs[0] / "history.csv")[0]["train_loss"]) > 0


def test_all_three_together_are_reproduced_on_any_size(dataset, tmp_path):
    run = with_overlay(SWAPS, tmp_path / "run", dataset_dir=dataset, patch_size=[16, 16, 40], **BRIEF)
    model = load_model(run)
    assert isinstance(model.network, UNet)
    assert model.info.preprocessing[-1] == {"_target_": "GaussianSmoothd", "keys": "image", "sigma": 0.5}
    own, again = validated(run)
    assert 0 < own == pytest.approx(again, abs=1e-3)
    odd = write_scan(tmp_path / "in" / "odd.nii")
    angiolift.load_scan(odd).slicer[:37, :9, :35].to_filename(odd)
    run_config("inference.yaml", dataset_dir=odd.parent, output_dir=tmp_path / "out", model=run, force=True)
    mask = angiolift.segment(odd, model=run, force=True)
    assert mask.shape == (37, 9, 35)
    np.testing.assert_array_equal(in_ras(tmp_path / "out" / "odd.nii.gz"), mask.dataobj)


def test_a_seed_gives_an_overlays_network_its_weights(dataset, tmp_path):
    settings = {"dataset_dir": dataset, "patch_size": [16] * 3, **BRIEF}
    first, second = (load_model(with_overlay(NETWORK, tmp_path / name, **settings)) for name in "ab")
    assert first.digest == second.digest


def test_an_added_step_reaches_segmenting_and_is_inherited_once(dataset, tmp_path):
    blurred = step("GaussianSmoothd", keys="image", sigma=1.5)
    run = with_overlay(blurred, tmp_path / "run", dataset_dir=dataset, **STILL)
    own, again = validated(run)
    assert own == pytest.approx(again, abs=0.01)
    scan = phantom().scan()
    assert dice(*(angiolift.segment(scan, model=name, force=True).dataobj for name in (run, None))) < 0.95

    steps = load_model(run).info.preprocessing
    assert steps[:-1] == load_model().info.preprocessing
    for name, overlay in (("plain", {"seed": 0}), ("same", blurred)):
        child = with_overlay(overlay, tmp_path / name, dataset_dir=dataset, init_from=run, **BRIEF)
        assert load_model(child).info.preprocessing == steps


@pytest.mark.parametrize(
    ("moving", "least_dice"),
    [
        ({"_target_": "Flipd", "spatial_axis": 1}, 0.85),
        ({"_target_": "BorderPadd", "spatial_border": [3, 1, 2]}, 0.85),
        ({"_target_": "Spacingd", "pixdim": [0.7, 0.6, 0.7]}, 0.8),
    ],
)
def test_a_step_that_moves_the_grid_is_undone(tmp_path, moving, least_dice):
    shipped = load_model()
    shipped.info.preprocessing.append(moving | {"keys": ["image", "label"]})
    save_model(tmp_path, shipped.network.state_dict(), shipped.info)
    scan = write_scan(tmp_path / "scan.nii", axes="SLP")
    assert dice(*(angiolift.segment(scan, model=name).dataobj for name in (tmp_path, None))) > least_dice


def test_a_cache_dataset_prepares_each_scan_once(dataset, tmp_path, monkeypatch):
    calls, apply = [], Normalised.apply
    monkeypatch.setattr(Normalised, "apply", lambda *given: calls.append(1) or apply(*given))
    overlay = yaml.safe_load(example("Your own datasets and metrics", "yaml"))
    run = with_overlay(overlay, tmp_path / "run", dataset_dir=dataset, max_epochs=2, steps_per_epoch=5)
    assert len(calls) == 4 + 1
    assert 0 <= float(read_table(run / "history.csv")[-1]["val_iou"]) <= 1


def test_monais_own_loader_and_cropper_do_the_job(dataset, tmp_path):
    crop = {"keys": ["image", "label"], "label_key": "label", "spatial_size": [16] * 3, "num_samples": 2}
    overlay = {
        "train#dataset#_target_": "Dataset",
        "train#preprocessing#transforms": ["@preprocessing", {"_target_": "RandCropByPosNegLabeld", **crop}],
        "train#dataloader": {"_target_": "DataLoader", "dataset": "@train#dataset", "shuffle": True},
    }
    run = with_overlay(overlay, tmp_path / "run", dataset_dir=dataset, max_epochs=1, steps_per_epoch=5)
    assert read_table(run / "history.csv")[0]["steps"] == "5"


def test_scans_mix_with_phantoms(dataset, tmp_path, monkeypatch):
    drawn, made = [], phantom()
    item = {"image": made.image[None], "label": made.label[None], "affine": np.eye(4)}
    monkeypatch.setattr(Phantoms, "__getitem__", lambda _, index: drawn.append(index) or item)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)  # Or a thread draws ahead.
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    train(
        dataset_dir=dataset,
        output_dir=tmp_path,
        phantom_share=0.25,
        max_epochs=1,
        steps_per_epoch=8,
        device="cpu",
    )
    assert drawn == [0, 1]
    assert load_model(tmp_path).info.spacing_mm == [[0.3] * 3, [1.5] * 3]


def test_a_run_resumes_with_its_own_overlay_alone(dataset, tmp_path):
    run = with_overlay(SWAPS, tmp_path / "run", dataset_dir=dataset, patch_size=[16] * 3, **BRIEF)
    own = run.with_suffix(".yaml").rename(tmp_path / "own.yaml")
    with pytest.raises(SystemExit, match=r"loss.*give the overlay that it was started with"):
        command("train", "--output", run, "--resume", "--max_epochs", 2)
    with pytest.raises(SystemExit, match="started with another loss;"):
        with_overlay(SWAPS | {"loss": {"_target_": "DiceLoss"}}, run, resume=True, max_epochs=2)
    assert len(read_table(run / "history.csv")) == 1
    command("train", "--output", run, "--resume", "--max_epochs", 2, "--overlay", own)
    assert len(read_table(run / "history.csv")) == 2


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ({"network_def": {"_target_": "torch.nn.Identity"}}, "cannot be saved"),
        ({"network_def": "$torch.nn.Identity()"}, "cannot be saved"),
        ({"network_def": NETWORK["network_def"] | {"out_channels": 2}}, "out_channels: 1"),
        ({"network_def": NETWORK["network_def"] | {"channels": "$@settings.patch_size"}}, "write it out"),
        ({"network_def": {"_target_": "UNet", "spatial_dims": 3}}, "UNet does not take the arguments"),
        ({"loss": {"_target_": "DiceLoss", "sigmod": True}}, "DiceLoss does not take the arguments"),
        (NETWORK | {"patch_size": [17] * 3}, "cannot take a patch"),
        (NETWORK | {"init_from": "shipped"}, "is a lift model"),
        (step("Lambdad", keys="image", func="$lambda x: x"), "cannot be saved"),
        (step("SaveImaged", keys="image"), "cannot be a step"),
        (step("RandGaussianNoised", keys="image"), "is random"),
        (step("GausianSmoothd", keys="image"), "unknown _target_"),
        (step("CropForegroundd", keys=["image", "label"], source_key="label"), "a new scan has no label"),
        (step("Flipd", keys="image"), "but not its label"),
        (
            {"validate#dataset#transform": {"_target_": "Identityd", "keys": "image"}},
            "leaves out @preprocessing",
        ),
        ({"train#dataset#data": []}, "empty"),
    ],
)
def test_what_a_model_could_not_reproduce_is_refused_before_training(tmp_path, overlay, message):
    case = {"image": write_scan(tmp_path / "a.nii"), "label": write_scan(tmp_path / "b.nii", label=True)}
    with pytest.raises(angiolift.InputError, match=message):
        train(datalist=[case], output_dir=tmp_path / "run", **BRIEF, **overlay)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("text", "message"), [("", "sets no id"), ("# None.", "sets no id"), ("a: [", "not a YAML")]
)
def test_an_overlay_file_that_says_nothing_is_named(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(SystemExit, match=rf"mine\.yaml: {message}") as refusal:
        command("train", "--output", tmp_path / "run", "--overlay", tmp_path / "mine.yaml")
    assert "\n" not in str(refusal.value)
