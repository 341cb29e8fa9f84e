import json
import os
import re
import tomllib

import numpy as np
import pytest
import torch
from monai.bundle import ConfigWorkflow, verify_metadata, verify_net_in_out

import angiolift
from angiolift.datasets import read_dataset
from angiolift.files import BUNDLE_ROOT
from angiolift.pipeline.model import describe_model
from tests.cohort.scans import (
    dice,
    in_ras,
    other_model,
    phantom,
    read_table,
    run_config,
    write_scan,
    write_set,
)
from tests.io.builders import write_nifti

CONFIGS = BUNDLE_ROOT / "configs"
METADATA = json.loads((CONFIGS / "metadata.json").read_text())


@pytest.mark.parametrize(
    ("name", "kind"), [("inference", "infer"), ("evaluate", "infer"), ("train", "train")]
)
def test_workflows_have_monais_properties_and_looking_creates_nothing(name, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workflow = ConfigWorkflow(str(CONFIGS / f"{name}.yaml"), workflow_type=kind, logging_file=False)
    workflow.initialize()
    assert workflow.check_properties() == []
    assert list(workflow.network_def.parameters())
    assert not list(tmp_path.iterdir())


def test_an_application_can_set_the_scans_as_a_property(tmp_path):
    scans = [write_scan(tmp_path / site / "a.nii") for site in "xy"]
    workflow = ConfigWorkflow(
        str(CONFIGS / "inference.yaml"),
        workflow_type="infer",
        logging_file=False,
        output_dir=tmp_path / "out",
    )
    workflow.dataset_data = [{"image": str(scan)} for scan in scans]
    workflow.initialize()
    workflow.run()
    assert [row["mask"] for row in read_table(tmp_path / "out" / "masks.csv")] == ["x/a.nii.gz", "y/a.nii.gz"]


@pytest.mark.parametrize("name", ["inference", "train"])
def test_the_network_is_as_the_metadata_says(name):
    verify_net_in_out(
        "network_def", str(CONFIGS / "metadata.json"), str(CONFIGS / f"{name}.yaml"), device="cpu"
    )


@pytest.mark.skipif(
    "MONAI_META_SCHEMA" not in os.environ, reason=f"set MONAI_META_SCHEMA to a copy of {METADATA['schema']}"
)
def test_the_metadata_fits_monais_schema():
    verify_metadata(str(CONFIGS / "metadata.json"), os.environ["MONAI_META_SCHEMA"])


def test_the_metadata_names_the_shipped_models_classes():
    """MONAI Label takes its labels from there."""
    assert METADATA["network_data_format"]["outputs"]["pred"]["channel_def"] == describe_model().classes


def test_the_weights_are_a_bare_state_dict_that_the_model_zoo_takes():
    path = BUNDLE_ROOT / "models" / "model.pt"
    assert {value.device.type for value in torch.load(path, weights_only=True).values()} == {"cpu"}
    assert path.stat().st_size < 25e6


def test_the_metadata_lists_the_version_and_what_a_downloaded_bundle_needs():
    project = tomllib.loads((BUNDLE_ROOT / "pyproject.toml").read_text())["project"]
    needed = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]}
    assert set(METADATA["required_packages_version"]) == needed - {"monai", "torch", "numpy"}
    assert METADATA["version"] == angiolift.__version__


def test_evaluation_scores_the_masks_that_it_writes(tmp_path):
    run_config("evaluate.yaml", dataset_dir=write_set(tmp_path / "set", 5), output_dir=tmp_path / "out")
    rows = read_table(tmp_path / "out" / "metrics.csv")
    assert len(rows) == 5
    for seed, row in enumerate(rows):
        assert float(row["dice"]) == pytest.approx(
            dice(in_ras(tmp_path / "out" / row["mask"]), phantom(seed % 2).label)
        )
        assert float(row["loss"]) != pytest.approx(1 - float(row["dice"]))  # It is the probabilities' loss.
    means = {row["figure"]: float(row["mean"]) for row in read_table(tmp_path / "out" / "summary.csv")}
    assert means["dice"] == pytest.approx(sum(float(row["dice"]) for row in rows) / 5)
    assert means["dice"] > 0.7


def test_evaluation_keeps_to_the_held_out_part_and_sees_a_changed_label(tmp_path):
    write_set(tmp_path / "set" / "train", 1)
    write_set(tmp_path / "set" / "val", 1, first=1)
    options = {"dataset_dir": tmp_path / "set", "output_dir": tmp_path / "out"}
    run_config("evaluate.yaml", **options)
    assert [row["name"] for row in read_table(tmp_path / "out" / "metrics.csv")] == ["s1"]
    write_scan(tmp_path / "set" / "val" / "labels" / "s1.nii.gz", label=True)
    with pytest.raises(SystemExit, match="1 failed"):
        run_config("evaluate.yaml", **options)
    with pytest.raises(SystemExit, match="has no test part"):
        run_config("evaluate.yaml", split="test", **options)


def test_evaluation_takes_chosen_label_values(tmp_path):
    write_scan(tmp_path / "set" / "images" / "a.nii")
    classes = np.where(phantom().label, 2, 1).astype(np.uint8)
    write_nifti(tmp_path / "set" / "labels" / "a.nii", classes, phantom().affine)
    run_config("evaluate.yaml", dataset_dir=tmp_path / "set", output_dir=tmp_path / "out", label_values=2)
    (row,) = read_table(tmp_path / "out" / "metrics.csv")
    assert float(row["dice"]) == pytest.approx(dice(in_ras(tmp_path / "out" / "a.nii.gz"), phantom().label))


def test_evaluation_leaves_out_what_the_model_was_trained_on(tmp_path, capsys):
    dataset, run = write_set(tmp_path / "set", 6), other_model(tmp_path / "run")
    split = read_dataset(dataset, seed=3)
    split.save(run / "split.json")
    run_config("evaluate.yaml", dataset_dir=dataset, model=run, output_dir=tmp_path / "a")
    scored = [row["name"] for row in read_table(tmp_path / "a" / "metrics.csv")]
    assert scored == sorted(case.name for case in split.val + split.test)
    run_config("evaluate.yaml", dataset_dir=dataset, model=run, output_dir=tmp_path / "b", split="all")
    assert "was trained on 4 of these scans" in capsys.readouterr().err
