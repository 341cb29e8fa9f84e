import subprocess
import sys

import numpy as np
import pytest

import angiolift
from angiolift.io import read_label
from tests.cohort.scans import command, in_ras, read_table, write_scan


@pytest.fixture
def scan(tmp_path):
    return write_scan(tmp_path / "scan.nii.gz", axes="ILA")


@pytest.mark.parametrize("name", ["2024.10.nii.gz", "é m.NII", "mask.nrrd", "mask.mha"])
def test_the_suffix_chooses_the_format(scan, tmp_path, name):
    command("segment", scan, "--output", tmp_path / "new" / name)
    expected = read_label(angiolift.segment(scan))
    np.testing.assert_array_equal(read_label(tmp_path / "new" / name, expected).voxels, expected.voxels)
    assert [path.name for path in (tmp_path / "new").iterdir()] == [name]


def test_nothing_is_overwritten_unasked_and_the_input_never(scan, tmp_path):
    before, mask = scan.read_bytes(), tmp_path / "m.nii.gz"
    (tmp_path / "m_probabilities.nii.gz").write_text("kept")
    with pytest.raises(SystemExit, match="already exists"):
        command("segment", scan, "--output", mask, "--probabilities")
    assert not mask.exists()
    with pytest.raises(SystemExit, match="is an input"):
        command("segment", scan, "--output", scan, "--overwrite")
    assert scan.read_bytes() == before
    command("segment", scan, "--output", mask, "--probabilities", "--overwrite")
    assert in_ras(tmp_path / "m_probabilities.nii.gz").shape == in_ras(mask).shape


def test_old_probabilities_go_with_their_mask(scan, tmp_path):
    mask, chances = tmp_path / "m.nii.gz", tmp_path / "m_probabilities.nii.gz"
    command("segment", scan, "--output", mask, "--probabilities")
    command("segment", scan, "--output", tmp_path / "m.mha")
    assert chances.exists()
    command("segment", write_scan(scan, seed=1), "--output", mask, "--overwrite")
    assert not chances.exists()


@pytest.mark.parametrize(("verb", "table"), [("segment", "masks.csv"), ("report", "cohort.csv")])
def test_force_turns_a_refusal_into_a_warning(tmp_path, verb, table):
    label = write_scan(tmp_path / "in" / "label.nii", label=True)
    with pytest.raises(SystemExit, match="1 failed"):
        command(verb, label.parent, "--output", tmp_path / "out")
    assert "--force" in read_table(tmp_path / "out" / table)[0]["cause"]
    command(verb, label.parent, "--output", tmp_path / "out", "--force")
    assert "do not trust the mask" in read_table(tmp_path / "out" / table)[0]["warnings"]


def test_arteries_gives_each_voxel_of_the_mask_a_value(scan, tmp_path):
    command("segment", scan, "--output", tmp_path / "m.nii", "--arteries")
    expected = angiolift.name_arteries(angiolift.segment(scan))
    np.testing.assert_array_equal(read_label(tmp_path / "m.nii").voxels, expected.dataobj)
    assert "Left_middle_cerebral_artery" in (tmp_path / "arteries.ctbl").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--output", "m.nii", "--treshold", "0.3"], "did you mean --threshold"),
        (["--output", "m.nii", "--threshold", "30"], "threshold must be"),
        (["--output", "m.nii", "--model", "nowhere"], "nowhere"),
        (["--output", "m.nii", "--device", "gpu"], "device gpu"),
        (["--output", "m.mhd"], "masks are written as"),
        (["--output", "m.mgz"], "masks are written as"),
        (["--output", "m.nrd"], "masks are written as"),
        (["--output", "m.nii", "--format", "nrrd"], "--format is for a folder"),
        (["--output", "out", "--format", "png"], "format must be one of"),
        (["--output", "m.nii", "--series", "7"], "series"),
        (["--output", "out", "--series", "7"], "series"),
        (["--output", "m.dcm"], "is not DICOM"),
    ],
)
def test_refusals_leave_nothing(scan, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=message):
        command("segment", scan, *arguments)
    assert list(tmp_path.iterdir()) == [scan]


def test_the_command_loads_neither_monai_nor_itk(scan, tmp_path):
    script = (
        "import sys; from angiolift.cli import main\n"
        "for output in ('m.nii.gz', 'masks'): main(['segment', 'scan.nii.gz', '--output', output])\n"
        "assert not {'monai', 'itk', 'SimpleITK', 'highdicom'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "masks" / "scan.nii.gz").exists()
