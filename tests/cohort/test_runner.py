"""The runner alone, with a job that copies text: no network is needed to test resuming."""

import shutil
import signal
import subprocess
import sys
import threading

import pytest

from angiolift.cohort import Cohort
from angiolift.errors import InputError
from angiolift.files import atomic_path, write_table
from tests.cohort.scans import read_table


def copy_all(source, output, *, compute=lambda job, text: text, after=None, recipe=None, **options):
    def write(job, text):
        with atomic_path(output / f"{job.name}.nii") as partial:
            partial.write_text(text)
            if after:
                after(job, "partial")
        if after:
            after(job, "whole")
        return {"text": text}

    cohort = Cohort(
        source, output, recipe=recipe or {}, outputs=lambda job: [output / f"{job.name}.nii"], **options
    )
    return {o.job.name: o for o in cohort.run(lambda job: job.source.read_text(), compute, write)}


def statuses(outcomes):
    return [outcome.status for outcome in outcomes.values()]


@pytest.fixture
def scans(tmp_path):
    (tmp_path / "in").mkdir()
    for name in "abc":
        (tmp_path / "in" / f"{name}.nii").write_text(name)
    return tmp_path / "in"


def test_names_are_whole_and_unique(tmp_path):
    names = ["001.nii", "2024.10.nii.gz", "x/é a.nii", "y/é a.nii", "twin.nii", "twin.nrrd", "twin.nrrd.mha"]
    for name in names:
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(name)
    outcomes = copy_all(tmp_path / "in", tmp_path / "out")
    assert {"001", "2024.10", "x/é a", "y/é a", "twin.nii", "twin.nrrd"} < set(outcomes)
    assert sorted(path.read_text() for path in (tmp_path / "out").rglob("*.nii")) == sorted(names)


def test_only_what_is_finished_from_the_same_input_is_skipped(scans, tmp_path):
    out = tmp_path / "out"
    copy_all(scans, out)
    (scans / "b.nii").write_text("B")
    (out / "c.nii").unlink()
    again = copy_all(scans, out)
    assert statuses(again) == ["skipped", "failed", "done"]
    assert again["a"].row == {"text": "a"}
    assert "input changed" in again["b"].cause
    assert (out / "b.nii").read_text() == "b"
    assert statuses(copy_all(scans, out, overwrite=True)) == ["done"] * 3
    assert (out / "b.nii").read_text() == "B"


def test_a_copied_cohort_resumes_and_changed_data_beside_a_header_does_not(scans, tmp_path):
    (scans / "d.mhd").write_text("header")
    (scans / "d.raw").write_text("data")
    copy_all(scans, scans / "out")
    moved = shutil.copytree(scans, tmp_path / "moved", copy_function=shutil.copyfile)
    (moved / "d.raw").write_text("DATA")
    assert statuses(copy_all(moved, moved / "out")) == ["skipped"] * 3 + ["failed"]


def test_edited_foreign_and_other_models_outputs_are_kept(scans, tmp_path):
    out = tmp_path / "out"
    copy_all(scans, out)
    (out / "a.nii").write_text("corrected")
    (out / ".angiolift" / "b.json").write_text("{")
    again = copy_all(scans, out)
    assert "edited" in again["a"].cause
    assert "exists" in again["b"].cause
    assert "another model" in copy_all(scans, out, recipe={"model": 2})["c"].cause
    assert (out / "a.nii").read_text() == "corrected"


def test_outputs_inside_the_input_are_never_scans(scans):
    for folder in ("masks", "masks", "others"):
        assert list(copy_all(scans, scans / folder)) == ["a", "b", "c"]


def test_an_output_is_never_an_input(scans):
    with pytest.raises(InputError, match="also the input"):
        copy_all(scans, scans, overwrite=True)
    (scans / "sub").mkdir()
    (scans / "sub" / "a.nii").write_text("another scan")
    with pytest.raises(InputError, match="would replace the input"):
        copy_all(scans, scans / "sub", overwrite=True)


def test_an_empty_or_missing_cohort_is_refused(tmp_path):
    for folder, cause in ((tmp_path, "holds no scans"), (tmp_path / "nowhere", "no such")):
        with pytest.raises(InputError, match=cause):
            copy_all(folder, tmp_path / "out")


def test_a_failure_at_any_stage_costs_one_scan(scans, tmp_path):
    def compute(job, text):
        if job.name == "b":
            raise MemoryError("too large")
        return text

    def full_disk(job, stage):
        if job.name == "c":
            raise OSError(28, "No space left on device")

    (scans / "d.nii").symlink_to("nowhere")
    outcomes = copy_all(scans, tmp_path / "out", compute=compute, after=full_disk)
    assert statuses(outcomes) == ["done", "failed", "failed", "failed"]
    assert outcomes["b"].cause == f"{scans / 'b.nii'}: MemoryError: too large"
    assert "No space" in outcomes["c"].cause
    assert [path.name for path in (tmp_path / "out").glob("*.nii")] == ["a.nii"]


def test_reading_and_writing_overlap_with_computing(scans, tmp_path):
    read, writing, computing = ({name: threading.Event() for name in "abc"} for _ in range(3))

    def compute(job, _):
        computing[job.name].set()
        assert job.name != "b" or (read["c"].wait(30) and writing["a"].wait(30))

    def write(job, _):
        writing[job.name].set()
        assert computing["b"].wait(30)
        return {}

    cohort = Cohort(scans, tmp_path / "out", recipe={}, outputs=lambda job: [])
    outcomes = cohort.run(lambda job: read[job.name].set(), compute, write)
    assert [outcome.status for outcome in outcomes] == ["done"] * 3


def test_a_terminal_shows_progress(scans, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    copy_all(scans, tmp_path / "out")
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize("stage", ["partial", "whole"])
def test_a_killed_run_resumes(scans, stage, pytestconfig):
    script = f"""
import os, pathlib, signal
from tests.cohort.test_runner import copy_all
scans = pathlib.Path({str(scans)!r})
def kill(job, stage):
    if (job.name, stage) == ("b", {stage!r}):
        os.kill(os.getpid(), signal.SIGKILL)
copy_all(scans, scans / "out", after=kill)
"""
    killed = subprocess.run([sys.executable, "-c", script], cwd=pytestconfig.rootpath, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert (scans / "out" / "b.nii").exists() == (stage == "whole")
    outcomes = copy_all(scans, scans / "out")
    assert list(outcomes) == ["a", "b", "c"]
    assert outcomes["b"].status == "done"
    assert "failed" not in statuses(outcomes)
    assert sorted(path.read_text() for path in (scans / "out").glob("*.nii")) == ["a", "b", "c"]


def test_text_stays_text_in_a_table(tmp_path):
    texts = ["=1+1", " @SUM(A1)", "-2", "+x", 'a,"b"\nc', "é"]
    write_table(
        tmp_path / "t.csv", [{"text": text, "number": -2} for text in texts] + [{"text": ["=1", "b"]}]
    )
    rows = read_table(tmp_path / "t.csv")
    assert [row["text"] for row in rows] == [*(f"'{text}" for text in texts[:4]), *texts[4:], "'=1; b"]
    assert rows[0]["number"] == "-2"
