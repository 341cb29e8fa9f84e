import csv
import json
import shlex
import shutil
import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest

from angiolift import segment
from angiolift.cli import main
from angiolift.phantoms import head_phantom
from tests.cohort.scans import in_ras, named_by_side, phantom, read_table, write_scan
from tests.io.builders import write_itk, write_nifti
from tests.report.scenes import one_sided, save_cohort, stenosed


@pytest.fixture
def command(tmp_path):
    return save_cohort(tmp_path, {"a/index": stenosed(), "b/index": stenosed(2), "=1+1": one_sided()})


def table(folder):
    with (folder / "out" / "cohort.csv").open(encoding="utf-8") as file:
        return {row["name"]: row for row in csv.DictReader(file)}


def test_the_table_has_measures_and_what_confounds_them(command, tmp_path):
    main(command)
    rows = table(tmp_path)
    assert list(rows) == ["'=1+1", "a/index", "b/index"]
    assert [float(rows["'=1+1"][f"spacing_{axis}_mm"]) for axis in "xyz"] == [1, 0.8, 1.5]
    assert [float(rows["'=1+1"][f"field_of_view_{axis}_mm"]) for axis in "xyz"] == [48, 44.8, 36]
    for name, radius in (("a/index", 2.5), ("b/index", 2)):
        measures = json.loads((tmp_path / "out" / "measures" / f"{name}.json").read_text())
        assert (rows[name]["model"], rows[name]["narrowings"]) == ("given mask", "1")
        assert float(rows[name]["length_mm"]) == measures["length_mm"]
        assert float(rows[name]["mean_radius_mm"]) == pytest.approx(radius, rel=0.1)


def test_resumes_and_does_not_serve_a_stale_page(command, tmp_path, capsys):
    main(command)
    first = table(tmp_path)
    (tmp_path / "out" / "pages" / "a" / "index.html").unlink()
    main(command)
    assert "1 done, 2 skipped" in capsys.readouterr().out
    assert table(tmp_path) == first
    nib.save(stenosed(3), tmp_path / "masks" / "b" / "index.nii.gz")
    with pytest.raises(SystemExit, match="1 failed"):
        main(command)
    assert "input changed" in table(tmp_path)["b/index"]["cause"]
    main([*command, "--overwrite"])
    assert float(table(tmp_path)["b/index"]["mean_radius_mm"]) == pytest.approx(3, rel=0.1)


def test_a_missing_or_misplaced_mask_fails_only_its_scan(command, tmp_path):
    (tmp_path / "masks" / "=1+1.nii.gz").unlink()
    nib.save(one_sided(), tmp_path / "masks" / "a" / "index.nii.gz")
    with pytest.raises(SystemExit, match="1 done, 0 skipped, 2 failed"):
        main(command)
    rows = table(tmp_path)
    assert "no label of this name" in rows["'=1+1"]["cause"]
    assert "another grid" in rows["a/index"]["cause"]
    assert [row["status"] for row in rows.values()] == ["failed", "failed", "done"]


def test_a_correction_saved_beside_its_mask_is_not_passed_over(command, tmp_path):
    write_itk(tmp_path / "masks" / "=1+1.seg.nrrd", np.zeros(one_sided().shape, np.uint8), one_sided().affine)
    with pytest.raises(SystemExit, match="2 done, 0 skipped, 1 failed"):
        main(command)
    assert "keep the corrected one only" in table(tmp_path)["'=1+1"]["cause"]


def test_masks_and_output_may_lie_inside_the_input(command, tmp_path, capsys):
    scans = tmp_path / "scans"
    shutil.move(tmp_path / "masks", scans)
    for _ in range(2):
        main(["report", str(scans), "--masks", str(scans / "masks"), "--output", str(scans / "out")])
    assert "0 done, 3 skipped, 0 failed" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["index.html", "cohort.csv"])
def test_keeps_a_file_that_it_did_not_write(command, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    with pytest.raises(SystemExit, match="is not from a report"):
        main(command)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["mine"]


def test_segments_one_scan_then_reports_on_its_corrected_mask(tmp_path):
    scan = tmp_path / "head.nii"
    nib.save(head_phantom(1, spacing=0.8, shape=(80, 80, 64)).scan(), scan)
    main(["report", str(scan), "--output", str(tmp_path / "out")])
    path = tmp_path / "out" / "masks" / "head.nii.gz"
    mask = nib.load(path)
    voxels = np.asarray(mask.dataobj).copy()
    assert np.array_equal(voxels, segment(scan).dataobj)
    assert table(tmp_path)["head"]["model"].startswith("shipped")

    voxels[:40] = 0
    nib.save(nib.Nifti1Image(voxels, mask.affine), path)
    for masks in (path.parent, path):
        main(["report", str(scan), "--masks", str(masks), "--output", str(tmp_path / "out"), "--overwrite"])
        assert float(table(tmp_path)["head"]["volume_mm3"]) == pytest.approx(voxels.sum() * 0.8**3)


@pytest.fixture
def finished(tmp_path):
    """The command that made a report on two phantoms, of which `b` has a warning."""
    write_scan(tmp_path / "scans" / "a.nii")
    holes = phantom(1).image.copy()
    holes[0, 0, :7] = np.nan
    write_nifti(tmp_path / "scans" / "b.nii", holes, phantom(1).affine)
    main(command := ["report", str(tmp_path / "scans"), "--output", str(tmp_path / "out")])
    return command


def test_an_edited_mask_is_named_and_the_advice_keeps_it(finished, tmp_path, capsys):
    path, first = tmp_path / "out" / "masks" / "a.nii.gz", table(tmp_path)
    voxels = in_ras(path)
    for kept in (36, 26):
        voxels[kept:] = 0
        write_nifti(path, voxels, phantom().affine)
        edited = path.read_bytes()
        with pytest.raises(SystemExit, match="1 skipped, 1 failed"):
            main(finished)
        cause = table(tmp_path)["a"]["cause"]
        assert f"{path} was edited" in cause
        assert "--overwrite" not in cause
        main([*finished, *shlex.split(cause.partition("run again with")[2])])
        main(finished)
        rows = table(tmp_path)
        assert float(rows["a"]["volume_mm3"]) == pytest.approx(voxels.sum() * 0.8**3)
        assert (rows["a"]["model"], rows["b"], path.read_bytes()) == ("given mask", first["b"], edited)

    (tmp_path / "out" / "pages" / "a.html").unlink()
    with pytest.raises(SystemExit, match="1 failed"):
        main(finished)
    main([*finished, "--overwrite"])
    assert table(tmp_path) == first
    assert [kept.read_bytes() for kept in (tmp_path / "out").glob(".*/*/masks/*")] == [edited]


def test_given_masks_keep_the_scans_warnings_and_the_reports_own_masks(finished, tmp_path):
    first, copy = table(tmp_path), shutil.copytree(tmp_path / "out" / "masks", tmp_path / "copy")
    main([*finished, "--masks", str(copy), "--overwrite"])
    assert "7 voxels are NaN" in first["b"]["warnings"]
    for name, row in table(tmp_path).items():
        assert row == first[name] | {"model": "given mask", "threshold": ""}
    assert len(list((tmp_path / "out" / "masks").iterdir())) == 2


def test_a_given_mask_that_was_made_from_another_scan_is_flagged(finished, tmp_path):
    scans, masks = tmp_path / "scans", tmp_path / "out" / "masks"
    shutil.copy(scans / "b.nii", scans / "a.nii")
    main(["report", str(scans), "--masks", str(masks), "--output", str(tmp_path / "again")])
    rows = read_table(tmp_path / "again" / "cohort.csv")
    assert ["content is not the same" in row["warnings"] for row in rows] == [True, False]


def test_one_more_scan_joins_the_index_and_the_table(finished, tmp_path):
    first, more = table(tmp_path), write_scan(tmp_path / "more.nii")
    main(["report", str(more), "--output", str(tmp_path / "out"), "--threshold", "0.05"])
    rows = table(tmp_path)
    assert rows == first | {"more": rows["more"]}
    assert (rows["a"]["threshold"], rows["more"]["threshold"]) == ("0.5", "0.05")
    assert float(rows["more"]["volume_mm3"]) > float(rows["a"]["volume_mm3"])
    index = (tmp_path / "out" / "index.html").read_text(encoding="utf-8")
    assert all(f"pages/{name}.html" in index for name in rows)


def test_another_threshold_replaces_nothing_and_drops_no_measure(finished, tmp_path):
    first = table(tmp_path)
    with pytest.raises(SystemExit, match="2 failed"):
        main([*finished, "--threshold", "0.2"])
    assert [row["length_mm"] for row in table(tmp_path).values()] == [r["length_mm"] for r in first.values()]
    with pytest.raises(SystemExit, match="leave one out"):
        main([*finished, "--threshold", "0.2", "--masks", "masks"])


def test_given_names_reach_the_arteries_table_as_they_are(tmp_path):
    mask = named_by_side(stenosed())
    command = save_cohort(tmp_path, {"a": stenosed()})
    nib.save(mask, tmp_path / "masks" / "a.nii.gz")
    main(command)
    rows = {row["artery"]: row for row in read_table(tmp_path / "out" / "arteries.csv")}
    volumes = np.bincount(np.asarray(mask.dataobj).ravel()) * 0.8**3
    assert (rows["L-MCA"]["name"], float(rows["L-MCA"]["volume_mm3"])) == ("a", pytest.approx(volumes[7]))
    assert (rows["BA"]["state"] != "seen", rows["BA"]["volume_mm3"]) == (True, "")
    assert float(table(tmp_path)["a"]["cerebral_volume_mm3"]) == pytest.approx(volumes[5] + volumes[7])


def test_torchrun_shares_the_cohort_and_writes_one_table(command, tmp_path):
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    done = subprocess.run(
        [sys.executable, *torchrun, "-m", "angiolift", *command], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("3 done, 0 skipped, 0 failed") == 1
    assert [row["status"] for row in table(tmp_path).values()] == ["done"] * 3


def test_workers_give_the_same_table_and_each_failure_its_cause(tmp_path, monkeypatch):
    masks = {f"s{number}": stenosed(2 + number / 10) for number in range(6)}
    noise = np.random.default_rng(0).random((100, 100, 100)) < 0.15
    masks["s3"] = nib.Nifti1Image(noise.astype(np.uint8), np.eye(4))
    tables = []
    for cores in (1, 2):
        monkeypatch.setattr("os.process_cpu_count", lambda cores=cores: cores)
        (tmp_path / str(cores)).mkdir()
        command = save_cohort(tmp_path / str(cores), masks)
        with pytest.raises(SystemExit, match="1 failed"):
            main(command)
        rows = table(tmp_path / str(cores))
        assert "like noise" in rows.pop("s3")["cause"]
        tables.append([row | {"source": ""} for row in rows.values()])
    assert tables[0] == tables[1] and len(tables[0]) == 5
