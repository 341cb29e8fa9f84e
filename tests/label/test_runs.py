import os
import sys
from types import SimpleNamespace

import nibabel
import numpy as np
import pytest

from angiolift.errors import InputError
from angiolift.label import server
from angiolift.label.runs import Runs
from angiolift.label.uncertainty import uncertainty
from angiolift.pipeline.segmenter import Segmentation
from tests.cohort.scans import command
from tests.end_to_end.processes import free_port


def train(folder, time):
    folder.mkdir()
    (folder / "model.pt").touch()
    os.utime(folder / "model.pt", (time, time))


def test_latest_is_the_newest_run_that_finished(tmp_path):
    runs = Runs(tmp_path / "runs")
    assert runs.chosen({}) is None
    for time in (1, 2):
        with runs.new_run() as finished:
            train(finished, time)
    with pytest.raises(KeyboardInterrupt), runs.new_run() as stopped:
        train(stopped, 3)
        raise KeyboardInterrupt
    assert runs.chosen({"model_filename": runs.choices()}) == finished
    assert runs.chosen({"model_filename": stopped.name}) == stopped
    assert runs.chosen({"model_filename": "shipped"}) is None
    with pytest.raises(InputError, match="did you mean shipped"):
        runs.chosen({"model_filename": "shiped"})


def test_uncertainty_follows_doubt_and_not_size():
    def of(*chances):
        volume = np.float32(chances).reshape(-1, 1, 1)
        images = (nibabel.Nifti1Image(array, np.eye(4)) for array in (np.uint8(volume > 0.5), volume))
        return uncertainty(Segmentation(*images, []))

    assert of(1, 0) == 0 < of(0.9, 0.1) < of(0.6, 0.4) < of(0.1, 0.1) == 1
    assert of(0.9, 0.1) == pytest.approx(of(0.9, 0.9, 0.1, 0.1, 0, 0, 0))


def test_on_windows_the_server_is_a_child_whose_exit_status_is_passed_on(tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text('#!/bin/sh\n[ "$2" = monailabel.main ] && exit 7\n')
    python.chmod(0o755)
    monkeypatch.setattr(server, "prepare_environment", lambda _: python)
    monkeypatch.setattr(server, "sys", SimpleNamespace(platform="win32", stdout=sys.stdout))
    monkeypatch.delattr(os, "execve")
    with pytest.raises(SystemExit, match=r"^7$"):
        command("label", tmp_path, "--workspace", tmp_path / "workspace", "--port", free_port())


def test_two_scans_of_one_name_are_refused(tmp_path):
    for name in ("a.nii", "a.nrrd"):
        (tmp_path / name).touch()
    with pytest.raises(SystemExit, match="several scans are named a,"):
        command("label", tmp_path, "--workspace", tmp_path / "new")


def test_the_server_refuses_before_it_installs_anything(tmp_path):
    (tmp_path / "main.py").write_text("mine")
    with pytest.raises(SystemExit, match="no such folder"):
        command("label", tmp_path / "nowhere", "--workspace", tmp_path / "new")
    with pytest.raises(SystemExit, match="holds other files"):
        command("label", tmp_path, "--workspace", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
