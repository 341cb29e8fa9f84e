import subprocess
import sys

import numpy as np
import pytest

import angiolift
from angiolift.io import align_to, load_mask
from tests.cohort.scans import command, write_scan


@pytest.fixture
def scan(tmp_path):
    return write_scan(tmp_path / "scan.nii.gz", axes="ILA")


@pytest.mark.parametrize("name", ["2024.10.nii.gz", "é m.NII", "mask.nrrd", "mask.mha"])
def test_the_suffix_chooses_the_format(scan, tmp_path, name):
    command("segment", scan, "--output", tmp_path / "new" / name)
    expected = angiolift.segment(scan)
    np.testing.assert_array_equal(align_to(load_mask(tmp_path / "new" / name), expected), expected.dataobj)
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
    assert load_mask(tmp_path / "m_probabilities.nii.gz").shape == load_mask(mask).shape


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--output", "m.nii", "--treshold", "0.3"], "did you mean --threshold"),
        (["--output", "m.nii", "--threshold", "30"], "threshold must be"),
        (["--output", "m.nii", "--model", "nowhere"], "nowhere"),
        (["--output", "m.nii", "--device", "gpu"], "device gpu"),
        (["--output", "m.mhd"], "masks are written as"),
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
