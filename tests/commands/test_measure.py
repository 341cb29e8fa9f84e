import json

import nibabel as nib
import numpy as np
import pytest

from angiolift.cli import main
from tests.measure.shapes import changed, draw, straight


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
    assert "1. narrowing" in printed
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
