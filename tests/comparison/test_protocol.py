import json
import shutil
import statistics
from functools import partial

import numpy as np
import pytest
from PIL import Image

from angiolift.comparison import protocol
from angiolift.comparison.costs import in_new_process, peak_bytes
from angiolift.datasets import read_dataset
from tests.cohort.scans import command, read_table, run_config, write_set

BRIEF = ("--max_epochs", 2, "--steps_per_epoch", 2, "--width", 2, "--splits", 2)
METHODS = ("--architectures", "mip2d", "paper", "--views", 2)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("set"), 6)


@pytest.fixture(scope="module", autouse=True)
def in_this_process():
    """Each new process would spend seconds on imports."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(protocol, "in_new_process", lambda function, *given: function(*given))
        yield


@pytest.fixture(scope="module")
def finished(dataset, tmp_path_factory, in_this_process):
    output = tmp_path_factory.mktemp("comparison")
    command("compare", dataset, "--output", output, *BRIEF, *METHODS)
    return output


def test_methods_share_each_split_and_splits_differ(finished):
    splits = [[read_dataset(path) for path in finished.glob(f"split-{n}/*/split.json")] for n in (0, 1)]
    assert all(first == second for first, second in splits)
    assert splits[0][0] != splits[1][0]
    first = splits[0][0]
    assert [len(part) for part in (first.train, first.val, first.test)] == [4, 1, 1]
    assert [row["name"] for row in read_table(finished / "split-0/mip2d/test.csv")] == [first.test[0].name]


def test_the_table_gives_mean_and_spread_and_sets_mips_apart(finished):
    volumes, mips = (finished / "table.md").read_text(encoding="utf-8").split("Scored on MIPs")
    losses = [float(row["loss"]) for row in read_table(finished / "runs.csv") if row["method"] != "mip2d"]
    assert f"{statistics.fmean(losses):.3f} ± {statistics.stdev(losses):.3f}" in volumes
    assert "| paper-2-views | 2-4-8-16-32 | 2 " in volumes
    assert "mip2d" in mips and "mip2d" not in volumes
    assert json.loads((finished / "split-1/paper-2-views/model.json").read_text())["settings"]["views"] == 2
    assert np.ptp(np.asarray(Image.open(finished / "errors.png")), axis=2).max() > 100


@pytest.mark.parametrize("method", ["mip2d", "paper-2-views"])
def test_its_figures_are_those_of_the_evaluation_config(finished, tmp_path, method):
    run = finished / "split-0" / method
    run_config("evaluate.yaml", dataset_dir=str(run / "split.json"), model=str(run), output_dir=str(tmp_path))
    (evaluated,), (compared,) = read_table(tmp_path / "metrics.csv"), read_table(run / "test.csv")
    for figure in ("loss", "mean_accuracy", "mean_iu", "dice", "centreline_dice"):
        assert float(evaluated[figure]) == pytest.approx(float(compared[figure]), abs=1e-6)


def test_it_resumes_wherever_it_was_stopped(dataset, finished, tmp_path):
    output = shutil.copytree(finished, tmp_path / "copy")
    (output / "split-1/mip2d/scores.json").unlink()
    for name in ("scores.json", "checkpoint.pt", "model.pt"):
        (output / "split-1/paper-2-views" / name).unlink()
    kept = {path: path.stat().st_mtime_ns for path in output.glob("*/*/model.pt")}
    command("compare", dataset, "--output", output, *BRIEF, *METHODS)
    assert {path: path.stat().st_mtime_ns for path in kept} == kept
    before, after = ([row["loss"] for row in read_table(f / "runs.csv")] for f in (finished, output))
    assert after == before


def test_it_refuses_to_mix_two_comparisons_or_use_another_folder(dataset, finished, tmp_path):
    with pytest.raises(SystemExit, match="was started with width 2, not 4"):
        command("compare", dataset, "--output", finished, *BRIEF, "--width", 4)
    with pytest.raises(SystemExit, match="was started with other scans"):
        command("compare", write_set(tmp_path / "other", 5), "--output", finished, *BRIEF)
    with pytest.raises(SystemExit, match="already exists"):
        command("compare", dataset, "--output", tmp_path, *BRIEF)
    with pytest.raises(SystemExit, match="three parts need 5"):
        command("compare", write_set(tmp_path / "few", 2), "--output", tmp_path / "new")


@pytest.mark.parametrize(
    ("further", "message"),
    [
        (["--architectures", "unet3"], "mean unet3d"),
        (["--views", 0], "views must"),
        (["--splits", 0], "positive"),
    ],
)
def test_bad_options_write_nothing(dataset, tmp_path, further, message):
    with pytest.raises(SystemExit, match=message):
        command("compare", dataset, "--output", tmp_path / "new", *further)
    assert not (tmp_path / "new").exists()


def test_a_mip_model_gives_no_mask_by_any_interface(dataset, finished, tmp_path):
    run, scans = finished / "split-0/mip2d", dataset / "images"
    for typed in (
        ["segment", scans / "s0.nii.gz", "--output", tmp_path / "mask.nii"],
        ["report", scans, "--output", tmp_path / "report"],
        ["pack", "--output", tmp_path / "bundle.zip"],
    ):
        with pytest.raises(SystemExit, match="segments MIPs, not volumes"):
            command(*typed, "--model", run)
    with pytest.raises(SystemExit, match="segments MIPs, not volumes"):
        run_config("inference.yaml", dataset_dir=str(scans), model=str(run), output_dir=str(tmp_path / "out"))
    assert not any(tmp_path.iterdir())


def test_a_mip_models_threshold_is_checked_like_any_other(dataset, finished, tmp_path):
    given = {"dataset_dir": str(dataset), "model": str(finished / "split-0/mip2d")}
    with pytest.raises(SystemExit, match="threshold must be"):
        run_config("evaluate.yaml", **given, output_dir=str(tmp_path), threshold=0)


def test_memory_that_is_given_back_still_counts():
    assert in_new_process(peak_bytes, partial(np.ones, 40_000_000)) == pytest.approx(320e6, rel=0.2)
