"""Folders of version 0.1.0 open whole and resume, though its shipped weights are gone.

released.tar.xz holds small phantoms in scans/, one of them cut short, and what that version made of them:

    angiolift segment scans --output masks
    angiolift report scans --output report
    angiolift report scans/site --masks masks/site --output given
"""

import tarfile
from pathlib import Path

import pytest

from tests.cohort.scans import command, other_model, read_table, write_scan

RUNS = [("segment", "masks", "masks.csv"), ("report", "report", "cohort.csv")]
NAMES = ["'=b", "cut", "site/a", "study"]


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("released.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def scans_files(folder):
    files = (path for path in Path(folder).rglob("[!.]*.*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.suffix != ".csv" and path.name != "index.html"}


def assert_whole(table, before, but=("status", "cause")):
    rows = {row["name"]: row for row in read_table(table)}
    for row in before:
        kept = {column: cell for column, cell in row.items() if column not in but}
        assert kept.items() <= rows[row["name"]].items()
    return rows


@pytest.mark.parametrize(("verb", "folder", "table"), RUNS)
def test_the_same_command_skips_all_and_changes_nothing(verb, folder, table):
    files, before = scans_files(folder), read_table(Path(folder, table))
    with pytest.raises(SystemExit, match="0 done, 3 skipped, 1 failed"):
        command(verb, "scans", "--output", folder)
    assert list(assert_whole(Path(folder, table), before)) == NAMES
    assert scans_files(folder) == files


@pytest.mark.parametrize(("verb", "folder", "table"), RUNS)
def test_one_more_scan_joins_them_and_a_mix_of_weights_is_marked(verb, folder, table):
    files, before = scans_files(folder), read_table(Path(folder, table))
    command(verb, write_scan(Path("zz.nii")), "--output", folder)
    rows = assert_whole(Path(folder, table), before, but=("status", "warnings"))
    assert list(rows) == [*NAMES, "zz"]
    assert rows["cut"]["status"] == "failed"
    assert ["earlier version" in rows[name]["warnings"] for name in ("study", "zz")] == [True, False]
    assert files.items() <= scans_files(folder).items()
    command(verb, "scans/site/a.nii.gz", "--output", folder)
    assert len(read_table(Path(folder, table))) == 5


def test_an_unfinished_run_is_finished():
    Path("masks/masks.csv").unlink()
    Path("masks/study.nii.gz").unlink()
    Path("scans/cut.nii.gz").unlink()
    command("segment", "scans", "--output", "masks", "--force")
    assert [row["status"] for row in read_table(Path("masks/masks.csv"))] == ["skipped", "skipped", "done"]


def test_another_model_or_scan_is_still_told_apart():
    files = scans_files("masks")
    with pytest.raises(SystemExit, match="4 failed"):
        command("segment", "scans", "--output", "masks", "--model", other_model(Path("tuned")))
    write_scan(Path("scans/site/a.nii.gz"))
    with pytest.raises(SystemExit, match="2 skipped, 2 failed"):
        command("segment", "scans", "--output", "masks")
    assert scans_files("masks") == files


def test_a_report_on_given_masks_resumes(capsys):
    command("report", "scans/site", "--masks", "masks/site", "--output", "given")
    assert "0 done, 1 skipped" in capsys.readouterr().out


def test_a_report_is_measured_anew_from_its_own_masks(capsys):
    masks, (before, *_) = scans_files("report/masks"), read_table(Path("report/cohort.csv"))
    Path("scans/cut.nii.gz").unlink()
    command("report", "scans", "--output", "report")
    assert "3 scans were measured before arteries were named" in capsys.readouterr().out
    command("report", "scans", "--output", "report", "--masks", "report/masks", "--overwrite")
    after, *_ = read_table(Path("report/cohort.csv"))
    assert "cerebral_volume_mm3" in after
    assert after["volume_mm3"] == before["volume_mm3"]
    assert scans_files("report/masks") == masks
