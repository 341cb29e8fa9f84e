import json
import os
import shutil

import pytest
import torch

from angiolift import InputError
from angiolift.pipeline.model import SHIPPED, load_model, recent_model, save_model


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "run")


def edit_description(run, **changes):
    path = run / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_copy_is_the_same_model_until_it_changes(run):
    assert load_model(run).digest == load_model().digest
    edit_description(run, mra_only=False)
    assert load_model(run).digest != load_model().digest


def test_loading_runs_no_code(run, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"weight": MakesFolder()}, run / "model.pt")
    with pytest.raises(InputError, match="damaged"):
        load_model(run)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 99}, "has format 99"),
        ({"architecture": "os.system"}, "unknown architecture"),
        ({"architecture": "TorchVisionFCModel", "settings": {"pretrained": True}}, "would fetch files"),
        ({"preprocessing": [{"_target_": "os.system", "command": "true"}]}, "cannot be a step"),
        ({"preprocessing": [{"_target_": "SaveImaged", "keys": "image"}]}, "cannot be a step"),
        ({"preprocessing": [{"_target_": "Lambdad", "keys": "image", "func": "$1"}]}, "cannot be a step"),
        ({"window": [0, 1]}, "damaged"),
        ({"settings": {"rounds": 1}}, "not the weights"),
        ({"spacing_mm": [1, 2]}, "damaged"),
        ({"spacing_mm": [[2, 2, 2], [1, 1, 1]]}, "damaged"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(run, changes, message):
    edit_description(run, **changes)
    with pytest.raises(InputError, match=message):
        load_model(run)


def test_missing_cut_or_broken_weights_are_refused(run):
    weights = torch.load(run / "model.pt")
    weights["voxels.logits.bias"][0] = float("nan")
    torch.save(weights, run / "model.pt")
    with pytest.raises(InputError, match="not finite"):
        load_model(run)
    (run / "model.pt").write_bytes((SHIPPED / "model.pt").read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        load_model(run)
    (run / "model.pt").unlink()
    with pytest.raises(InputError, match=r"no model\.pt"):
        load_model(run)


def test_the_recent_model_is_loaded_again_once_its_files_change(tmp_path):
    model, cpu = load_model(), torch.device("cpu")
    weights = model.network.state_dict()
    save_model(tmp_path, weights, model.info)
    first = recent_model(tmp_path, cpu)
    assert recent_model(tmp_path, cpu) is first
    save_model(tmp_path, {name: 2 * value for name, value in weights.items()}, model.info)
    assert recent_model(tmp_path, cpu).digest != first.digest
