"""The runner alone, with a job that copies text: no network is needed to test resuming."""

import errno
import shutil
import signal
import subprocess
import sys
import threading

import pytest

from angiolift.cohort import Cohort, Product, find_cohort
from angiolift.errors import InputError
from angiolift.files import atomic_path, write_table
from tests.cohort.scans import read_table


def read_text(job):
    return job.source.path.read_text()


def copy_all(
    source,
    output,
    *,
    read=read_text,
    compute=lambda job, text: text,
    after=lambda job, stage: None,
    recipe=None,
    endings=(".nii",),
    **options,
):
    """This run's outcomes by name. The table, `t.csv`, has those of earlier runs too."""

    def paths(job):
        return [output / f"{job.name}{ending}" for ending in endings]

    def write(job, text):
        for path in paths(job):
            with atomic_path(path) as partial:
                partial.write_text(text)
                after(job, "partial")
        after(job, "whole")
        return {"text": text}

    product = Product(recipe or {}, paths, tables=["t.csv"])
    with Cohort(source, find_cohort(source), output, product, **options) as cohort:
        outcomes = cohort.run(read, compute, write)
        write_table(output / "t.csv", [outcome.as_row() for outcome in cohort.with_earlier(outcomes)])
    return {outcome.name: outcome for outcome in outcomes}


def statuses(outcomes):
    return [outcome.status for outcome in outcomes.values()]


def listed(output):
    return [(row["name"], row["status"], row.get("text")) for row in read_table(output / "t.csv")]


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def scans(tmp_path):
    for name in "abc":
        put(tmp_path / "in" / f"{name}.nii", name)
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_names_are_whole_and_unique(tmp_path, out):
    names = ["001.nii", "2024.10.nii.gz", "x/é a.nii", "y/é a.nii", "twin.nii", "twin.nrrd", "twin.nrrd.mha"]
    for name in names:
        put(tmp_path / "in" / name, name)
    outcomes = copy_all(tmp_path / "in", out)
    assert {"001", "2024.10", "x/é a", "y/é a", "twin.nii", "twin.nrrd"} < set(outcomes)
    assert sorted(path.read_text() for path in out.rglob("*.nii")) == sorted(names)


def test_only_what_is_finished_from_the_same_input_is_skipped(scans, out):
    copy_all(scans, out)
    (scans / "b.nii").write_text("B")
    (out / "c.nii").unlink()
    assert "input changed" in copy_all(scans, out)["b"].cause
    assert listed(out) == [("a", "skipped", "a"), ("b", "failed", ""), ("c", "done", "c")]
    copy_all(scans / "a.nii", out)
    assert listed(out)[1] == ("b", "failed", "")
    assert (out / "b.nii").read_text() == "b"
    assert statuses(copy_all(scans, out, overwrite=True)) == ["done"] * 3
    assert (out / "b.nii").read_text() == "B"


def test_a_copied_cohort_resumes_and_changed_data_beside_a_header_does_not(scans, tmp_path):
    put(scans / "d.hdr", "header")
    put(scans / "d.img", "data")
    copy_all(scans, scans / "out")
    moved = shutil.copytree(scans, tmp_path / "moved", copy_function=shutil.copyfile)
    (moved / "d.img").write_text("DATA")
    assert statuses(copy_all(moved, moved / "out")) == ["skipped"] * 3 + ["failed"]


def test_edited_foreign_and_other_models_outputs_are_kept_with_their_rows(scans, out):
    copy_all(scans, out)
    (out / "a.nii").write_text("corrected")
    (out / ".angiolift" / "b.json").write_text("{")
    again = copy_all(scans, out, recipe={"model": 2})
    assert "a.nii was edited" in again["a"].cause
    assert "--overwrite" not in again["a"].cause
    assert "exists" in again["b"].cause
    assert "another model" in again["c"].cause
    assert (out / "a.nii").read_text() == "corrected"
    assert listed(out)[2] == ("c", "failed", "c")


def test_overwriting_sets_edits_aside(scans, out, capsys):
    copy_all(scans, out)
    (out / "a.nii").write_text("corrected")
    (out / "t.csv").write_text("with my column")
    with pytest.raises(InputError, match=r"t\.csv: was edited"):
        copy_all(scans, out)
    copy_all(scans, out, overwrite=True)
    kept = {path.read_text(): path for path in (out / ".angiolift-edited").rglob("*.*")}
    assert set(kept) == {"corrected", "with my column"}
    assert str(kept["corrected"]) in capsys.readouterr().err
    assert (out / "a.nii").read_text() == "a"


def test_one_more_scan_drops_none_from_the_table(scans, out, tmp_path):
    (scans / "d.nii").symlink_to("nowhere")
    copy_all(scans, out)
    (out / "b.nii").write_text("corrected")
    (out / "c.nii").unlink()
    assert list(copy_all(put(tmp_path / "more.nii", "a"), out)) == ["more"]
    assert listed(out) == [
        ("a", "skipped", "a"),
        ("b", "skipped", "b"),
        ("d", "failed", ""),
        ("more", "done", "a"),
    ]
    assert "b.nii was edited" in read_table(out / "t.csv")[1]["warnings"]
    (scans / "d.nii").unlink()
    copy_all(scans, out)
    assert [name for name, *_ in listed(out)] == ["a", "b", "c", "more"]


def test_a_scan_keeps_its_name_however_it_is_given(scans, out):
    deep = put(scans / "site" / "d.nii", "d")
    copy_all(scans, out)
    assert statuses(copy_all(deep, out)) == ["skipped"]
    put(scans / "a.nrrd", "a twin")
    copy_all(scans, out)
    assert [(name, text) for name, _, text in listed(out)] == [
        *(("a", "a"), ("a.nrrd", "a twin"), ("b", "b"), ("c", "c"), ("site/d", "d"))
    ]


def test_a_renamed_scan_counts_once_and_a_removed_one_stays(scans, out):
    copy_all(scans, out)
    (scans / "a.nii").rename(scans / "d.nii")
    (scans / "b.nii").unlink()
    copy_all(scans, out)
    assert listed(out) == [("b", "skipped", "b"), ("c", "skipped", "c"), ("d", "done", "a")]


def test_another_patients_scan_of_the_same_name_replaces_nothing(tmp_path, out):
    first, second = (put(tmp_path / "in" / patient / "tof.nii", patient) for patient in "12")
    copy_all(first, out)
    assert f"is of another scan, {first}" in copy_all(second, out)["tof"].cause
    assert listed(out) == [("tof", "failed", ""), ("tof", "skipped", "1")]
    copy_all(tmp_path / "in", out)
    assert listed(out) == [("2/tof", "done", "2"), ("tof", "skipped", "1")]


def test_a_second_run_on_one_folder_is_refused(scans, out):
    refusals = []

    def compute(job, text):
        with pytest.raises(InputError, match="another run is writing") as refusal:
            copy_all(scans, out, recipe={"threshold": 0.2}, overwrite=True)
        refusals.append(refusal)
        return text

    assert statuses(copy_all(scans, out, compute=compute)) == ["done"] * len(refusals) == ["done"] * 3
    assert statuses(copy_all(scans, out)) == ["skipped"] * 3


def test_another_commands_folder_is_refused(scans, out):
    copy_all(scans, out)
    with pytest.raises(InputError, match="holds the results of `segment`"):
        copy_all(scans, out, recipe={"command": "report"}, overwrite=True)


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_scan_replaced_while_it_is_read_is_not_recorded(scans, out, moment):
    def read(job):
        text = read_text(job)
        if job.name == "b":
            put(job.source.path, "new")
        return text if moment == "after" else read_text(job)

    assert "changed while it was read" in copy_all(scans, out, read=read)["b"].cause
    assert statuses(copy_all(scans, out)) == ["skipped", "done", "skipped"]
    assert (out / "b.nii").read_text() == "new"


def test_outputs_of_the_same_origin_stay_and_stale_ones_go(scans, out):
    copy_all(scans, out, endings=[".nii", ".extra"])
    copy_all(scans, out, endings=[".nrrd"])
    (scans / "b.nii").write_text("B")
    assert statuses(copy_all(scans, out, endings=[".mha"])) == ["done", "failed", "done"]
    copy_all(scans, out, overwrite=True)
    assert {path.suffix for path in out.glob("a.*")} == {".nii", ".extra", ".nrrd", ".mha"}
    assert [path.name for path in out.glob("b.*")] == ["b.nii"]


def test_an_interrupted_run_leaves_no_table_of_what_it_replaced(scans, out):
    def interrupt(job, text):
        if job.name == "c":
            raise KeyboardInterrupt
        return text

    copy_all(scans, out)
    with pytest.raises(KeyboardInterrupt):
        copy_all(scans, out, compute=interrupt, recipe={"threshold": 0.2}, overwrite=True)
    assert not (out / "t.csv").exists()
    assert statuses(copy_all(scans, out, recipe={"threshold": 0.2})) == ["skipped", "skipped", "failed"]


def test_outputs_inside_the_input_are_never_scans(scans):
    for folder in ("masks", "masks", "others"):
        assert list(copy_all(scans, scans / folder)) == ["a", "b", "c"]


def test_an_output_is_never_an_input(scans):
    with pytest.raises(InputError, match="also the input"):
        copy_all(scans, scans, overwrite=True)
    put(scans / "sub" / "a.nii", "another scan")
    with pytest.raises(InputError, match="would replace the input"):
        copy_all(scans, scans / "sub", overwrite=True)


def test_an_empty_or_missing_cohort_is_refused(tmp_path, out):
    for folder, cause in ((tmp_path, "holds no scans"), (tmp_path / "nowhere", "no such")):
        with pytest.raises(InputError, match=cause):
            copy_all(folder, out)


def test_a_failure_at_any_stage_costs_one_scan(scans, out):
    def compute(job, text):
        if job.name == "b":
            raise MemoryError
        return text

    def fail(job, stage):
        if job.name == "c":
            raise OSError(errno.EIO, "Input/output error")

    (scans / "d.nii").symlink_to("nowhere")
    (scans / "e.nii").symlink_to("e.nii")
    (scans / "f").symlink_to("f")
    outcomes = copy_all(scans, out, compute=compute, after=fail)
    assert statuses(outcomes) == ["done"] + ["failed"] * 5
    assert outcomes["b"].cause.startswith(f"{scans / 'b.nii'}: out of memory")
    assert outcomes["c"].cause.endswith(f"{out / 'c.nii'}: Input/output error")
    assert [path.name for path in out.glob("*.nii")] == ["a.nii"]


def test_a_full_disk_stops_the_run_in_one_line(scans, out):
    for number in range(40):
        put(scans / f"z{number}.nii", "z")
    tried = []

    def fill(job, stage):
        tried.append(job.name)
        if job.name != "a":
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(InputError, match=r"^[^\n]*\.nii: No space left on device; make room[^\n]*$"):
        copy_all(scans, out, after=fill)
    assert len(tried) < 20
    assert statuses(copy_all(scans, out)) == ["skipped"] + ["done"] * 42


def test_reading_and_writing_overlap_with_computing(scans, out):
    read, writing, computing = ({name: threading.Event() for name in "abc"} for _ in range(3))

    def compute(job, _):
        computing[job.name].set()
        assert job.name != "b" or (read["c"].wait(30) and writing["a"].wait(30))

    def write(job, _):
        writing[job.name].set()
        assert computing["b"].wait(30)
        return {}

    with Cohort(scans, find_cohort(scans), out, Product({}, lambda job: [])) as cohort:
        outcomes = cohort.run(lambda job: read[job.name].set(), compute, write)
    assert [outcome.status for outcome in outcomes] == ["done"] * 3


def test_a_terminal_shows_progress(scans, out, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    copy_all(scans, out)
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
