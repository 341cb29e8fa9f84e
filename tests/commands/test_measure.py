import json

import nibabel as nib
import numpy as np
import pytest

from angiolift.cli import main
from tests.cohort.scans import command, named_by_side, read_table
from tests.measure.shapes import changed, draw, straight
from tests.report.scenes import save_cohort, stenosed


@pytest.fixture
def mask(tmp_path):
    axis = straight(60)
    nib.save(draw([(axis, changed(axis, 2, -60, 5))], margin=-1), tmp_path / "mask.nii.gz")
    return tmp_path / "mask.nii.gz"


def run(mask, output, *options):
    main(["measure", str(mask), "--output", str(output), *options])
    return json.loads(output.read_text())


def test_writes_measures_and_the_files_for_slicer(mask, tmp_path, capsys):
    result = run(mask, tmp_path / "new" / "2024.10.json")
    assert {path.name.removeprefix("2024.10") for path in (tmp_path / "new").iterdir()} == {
        *(".json", ".surface.stl", ".centrelines.vtk", ".findings.mrk.json")
    }
    assert result["volume_mm3"] == np.asarray(nib.load(mask).dataobj).sum() / 8
    assert result["length_mm"] == result["branches"][0]["length_mm"]
    (finding,) = result["findings"]
    assert (finding["kind"], finding["percent"]) == ("narrowing", pytest.approx(60, abs=5))
    assert finding["position_ras_mm"] == pytest.approx([0, 0, 0], abs=1)
    printed = capsys.readouterr().out
    assert "narrowing of" in printed.lower()
    assert "does not mean normal" in printed


def test_an_empty_mask_gives_zeros_and_a_plain_message(tmp_path, capsys):
    nib.save(nib.Nifti1Image(np.zeros((20, 20, 20), np.uint8), np.eye(4)), tmp_path / "empty.nii")
    result = run(tmp_path / "empty.nii", tmp_path / "out.json")
    assert (result["volume_mm3"], result["length_mm"], result["branches"], result["findings"]) == (
        0,
        0,
        [],
        [],
    )
    assert "The mask is empty" in capsys.readouterr().out


@pytest.mark.parametrize("existing", ["out.json", "out.surface.stl"])
def test_overwrites_only_when_told(mask, tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    with pytest.raises(SystemExit, match=f"{existing}: already exists"):
        run(mask, tmp_path / "out.json")
    assert {path.name for path in tmp_path.iterdir()} == {"mask.nii.gz", existing}
    assert (tmp_path / existing).read_text() == "mine"
    assert run(mask, tmp_path / "out.json", "--overwrite")["branch_count"] == 1


def test_the_output_is_never_the_mask(mask):
    with pytest.raises(SystemExit, match=r"ends in \.json"):
        run(mask, mask, "--overwrite")
    beside = mask.rename(mask.with_name("m.aneurysms.nii.gz"))
    with pytest.raises(SystemExit, match="is an input"):
        run(beside, mask.with_name("m.json"), "--overwrite")


def test_corrected_names_are_taken_as_they_are_and_choose_the_geometry(mask, tmp_path):
    nib.save(named := named_by_side(nib.load(mask)), tmp_path / "named.nii")
    result = run(tmp_path / "named.nii", tmp_path / "all.json")
    volumes = {row["artery"]: row["volume_mm3"] for row in result["arteries"] if row["volume_mm3"]}
    counts = np.bincount(np.asarray(named.dataobj).ravel())
    assert volumes == {"R-MCA": counts[5] / 8, "L-MCA": counts[7] / 8}
    run(tmp_path / "named.nii", tmp_path / "left.json", "--geometry_of", "L-MCA", "--open_ends")
    sizes = [(tmp_path / f"{name}.surface.stl").stat().st_size for name in ("left", "all")]
    assert 0.3 < sizes[0] / sizes[1] < 0.7


def test_a_folder_gives_each_masks_own_measures_and_the_tables(tmp_path):
    save_cohort(tmp_path, {"a": stenosed(), "site/b": stenosed(2)})
    masks, scans = tmp_path / "masks", tmp_path / "scans"
    nib.save(named_by_side(stenosed()), masks / "a.nii.gz")
    nib.save(stenosed(), masks / "a_probabilities.nii.gz")
    nib.save(stenosed(), masks / "c.nii.gz")
    for counts in ("2 done, 0 skipped", "0 done, 2 skipped"):
        with pytest.raises(SystemExit, match=f"{counts}, 1 failed"):
            command("measure", masks, "--scan", scans, "--output", masks / "out")
    a, c, b = read_table(masks / "out" / "cohort.csv")
    assert "no single scan" in c["cause"]
    alone = run(masks / "site" / "b.nii.gz", tmp_path / "b.json", "--scan", str(scans / "site" / "b.nii.gz"))
    assert json.loads((masks / "out" / "site" / "b.json").read_text()) == alone
    assert (float(b["length_mm"]), b["narrowings"]) == (alone["length_mm"], "1")
    assert (masks / "out" / "site" / "b.surface.stl").exists()
    seen = [row for row in read_table(masks / "out" / "arteries.csv") if row["state"] == "seen"]
    assert [(row["name"], row["artery"]) for row in seen] == [("a", "R-MCA"), ("a", "L-MCA")]
    assert a["cerebral_volume_mm3"] == a["volume_mm3"]
