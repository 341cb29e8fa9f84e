import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from monai.engines import SupervisedEvaluator
from monai.metrics import DiceMetric
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from angiolift.files import BUNDLE_ROOT
from angiolift.networks.lift.loss import LiftLoss
from angiolift.pipeline.model import load_model
from angiolift.pipeline.segmenter import Segmenter
from tests.cohort.scans import command, dice, phantom, read_table, write_set


def arguments(dataset, run, *further, epochs=2):
    return ["train", dataset, "--output", run, "--max_epochs", epochs, "--steps_per_epoch", 3, *further]


def train(*given, **options):
    command(*arguments(*given, **options))


def weights(run):
    return torch.cat([value.flatten() for value in load_model(run).network.state_dict().values()])


def test_the_documented_command_trains_on_phantoms_into_a_new_folder(tmp_path):
    typed = ["-m", "monai.bundle", "run", "training", "--config_file", BUNDLE_ROOT / "configs/train.yaml"]
    brief = ["--max_epochs", "1", "--steps_per_epoch", "2"]
    subprocess.run([sys.executable, *typed, *brief], cwd=tmp_path, check=True)
    (run,) = (tmp_path / "runs").iterdir()
    assert load_model(run).info.mra_only


@pytest.mark.parametrize("architecture", ["lift", "paper", "random", "slices", "unet3d", "dynunet"])
def test_a_run_is_all_that_segmenting_needs(dataset, tmp_path, architecture):
    run = tmp_path / "$a#b @c"
    train(dataset, run, "--architecture", architecture, "--network_settings", {"features": [2, 4, 8]})
    segmenter = Segmenter(run)
    assert segmenter.model.info.spacing_mm == [[0.8] * 3] * 2
    assert segmenter(phantom().scan()).mask.shape == phantom().label.shape
    assert [row["steps"] for row in read_table(run / "history.csv")] == ["3", "6"]
    tags = EventAccumulator(str(run / "tensorboard")).Reload().Tags()
    assert {"train_loss", "val_dice"} <= set(tags["scalars"])
    assert "axial" in tags["images"]


def test_a_seed_repeats_a_run(dataset, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        train(dataset, tmp_path / name, "--seed", seed)
    assert torch.equal(weights(tmp_path / "a"), weights(tmp_path / "b"))
    assert not torch.equal(weights(tmp_path / "a"), weights(tmp_path / "c"))


def test_a_killed_run_resumes_to_the_same_weights(dataset, tmp_path):
    run = tmp_path / "killed"
    typed = [sys.executable, "-m", "angiolift", *map(str, arguments(dataset, run, epochs=8))]
    with subprocess.Popen(typed) as process:
        while not (run / "checkpoint.pt").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert len(read_table(run / "history.csv")) < 8
    command("train", "--output", run, "--resume")
    train(dataset, tmp_path / "whole", epochs=8)
    assert torch.allclose(weights(run), weights(tmp_path / "whole"), atol=1e-5)
    assert len(read_table(run / "history.csv")) == 8


def test_a_run_killed_before_its_first_checkpoint_starts_again(dataset, tmp_path):
    train(dataset, tmp_path)
    before = weights(tmp_path)
    (tmp_path / "checkpoint.pt").unlink()
    command("train", "--output", tmp_path, "--resume")
    assert torch.equal(weights(tmp_path), before)


def test_resuming_continues_the_budget_of_minutes(dataset, tmp_path):
    command("train", dataset, "--output", tmp_path, "--max_minutes", 0.01)
    history = read_table(tmp_path / "history.csv")
    command("train", "--output", tmp_path, "--resume")
    assert read_table(tmp_path / "history.csv") == history


def test_early_stopping_keeps_the_best_epoch(dataset, tmp_path, monkeypatch, capsys):
    seen, scores, validate = [], iter([0.1, 0.9, 0.1, 0.1]), SupervisedEvaluator.run

    def noting_weights(evaluator, epoch):
        seen.append(torch.cat([value.flatten() for value in evaluator.network.state_dict().values()]))
        validate(evaluator, epoch)

    monkeypatch.setattr(SupervisedEvaluator, "run", noting_weights)
    monkeypatch.setattr(DiceMetric, "aggregate", lambda _: next(scores))
    train(dataset, tmp_path, "--patience", 2, epochs=20)
    assert len(seen) == 4
    assert torch.equal(weights(tmp_path), seen[1])
    assert "Stopped early" in capsys.readouterr().out


def test_a_loss_of_nan_stops_the_run_and_keeps_the_best_weights(dataset, tmp_path, monkeypatch):
    forward, factors = LiftLoss.forward, iter([1] * 4 + [float("nan")])
    monkeypatch.setattr(LiftLoss, "forward", lambda *given: forward(*given) * next(factors))
    with pytest.raises(SystemExit, match="NaN in epoch 2; the best weights, of epoch 1, are kept"):
        train(dataset, tmp_path)
    assert weights(tmp_path).isfinite().all()


def test_a_few_scans_fine_tune_the_shipped_model_unvalidated(tmp_path, capsys):
    train(write_set(tmp_path / "set", 3), tmp_path / "run", "--init_from", "shipped")
    assert "Nothing was validated" in capsys.readouterr().out
    assert json.loads((tmp_path / "run" / "training.json").read_text())["learning_rate"] < 0.001
    assert not torch.equal(weights(tmp_path / "run"), weights("shipped"))
    assert dice(Segmenter(tmp_path / "run")(phantom().scan()).mask.get_fdata(), phantom().label) > 0.7


def test_no_run_is_overwritten_or_resumed_as_another(dataset, tmp_path):
    train(dataset, tmp_path, epochs=1)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    with pytest.raises(SystemExit, match="already exists"):
        train(dataset, tmp_path)
    with pytest.raises(SystemExit, match="was started with seed 0, not 5"):
        train(dataset, tmp_path, "--resume", "--seed", 5)
    with pytest.raises(SystemExit, match="belongs to the bundle"):
        train(dataset, BUNDLE_ROOT / "models" / "new")
    assert {path: path.read_bytes() for path in before} == before
    assert json.loads(before[tmp_path / "training.json"])["format"] == 2


@pytest.mark.parametrize(
    ("further", "message"),
    [
        (["--architecture", "lfit"], "did you mean lift"),
        (["--max_minutes", 0], "must be a positive number"),
        (["--patch_size", 4, 0, 4], "three positive sizes"),
        (["--network_settings", "{features: 3}"], "do not fit"),
        (["--architecture", "paper", "--network_settings", "{views: 0}"], "views must"),
        (["--init_from", "shipped", "--architecture", "paper"], "is a lift model"),
        (["--resume"], "holds no run"),
        (["--label_values", 7], "label"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(dataset, tmp_path, further, message):
    with pytest.raises(SystemExit, match=message):
        train(dataset, tmp_path / "run", *further)
    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["model.pt", "checkpoint.pt", "tfevents"])
def test_a_full_disk_is_one_line_that_names_the_file(dataset, tmp_path, monkeypatch, name):
    usual = Path.open

    def open_on_full_disk(path, mode="r", *rest, **options):
        return usual(
            Path("/dev/full") if name in path.name and mode in ("wb", "ab") else path, mode, *rest, **options
        )

    monkeypatch.setattr(Path, "open", open_on_full_disk)
    with pytest.raises(SystemExit, match=rf"^angiolift: .*{name}.*: No space left on device$"):
        train(dataset, tmp_path)
