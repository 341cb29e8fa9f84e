import numpy as np
import pytest

from tests.cohort.scans import command, dice, phantom, read_table, write_scan
from tests.io.builders import write_nifti


@pytest.fixture
def folders(tmp_path):
    for name in ("a", "b"):
        write_scan(tmp_path / "labels" / f"{name}.nii.gz", axes="SLP", label=True)
    write_nifti(
        tmp_path / "masks" / "a.nii", np.roll(phantom().label, 1, 0) * np.uint8(255), phantom().affine
    )
    write_nifti(tmp_path / "masks" / "a_probabilities.nii.gz")
    write_nifti(tmp_path / "masks" / "b.nii", phantom().label * np.uint8(0), phantom().affine)
    return tmp_path / "masks", tmp_path / "labels"


def test_tables_hold_each_scan_and_say_what_the_means_count(folders, tmp_path, capsys):
    command("evaluate", *folders, "--output", tmp_path / "out")
    expected = dice(np.roll(phantom().label, 1, 0), phantom().label)
    shifted, empty = read_table(tmp_path / "out" / "metrics.csv")
    assert (float(shifted["dice"]), float(shifted["hd95_mm"])) == pytest.approx((expected, 0.8))
    assert float(empty["dice"]) == 0
    summary = {row["figure"]: row for row in read_table(tmp_path / "out" / "summary.csv")}
    assert float(summary["dice"]["mean"]) == pytest.approx(expected / 2)
    assert (summary["dice"]["scans"], summary["hd95_mm"]["scans"]) == ("2", "1")
    assert f"{expected / 2:.4f}" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="already exists"):
        command("evaluate", *folders, "--output", tmp_path / "out")


def test_two_files_and_chosen_label_values(folders, capsys):
    command("evaluate", folders[1] / "a.nii.gz", folders[0] / "a.nii", "--label_values", 7)
    assert "\ndice               0.0000" in capsys.readouterr().out


def test_whatever_is_left_out_is_named_and_fails_the_command(folders, capsys):
    masks, labels = folders
    write_nifti(masks / "b.nii")
    write_nifti(masks / "unlabelled.nii")
    write_nifti(labels / "unsegmented.nii")
    with pytest.raises(SystemExit, match="another grid"):
        command("evaluate", masks, labels)
    out, err = capsys.readouterr()
    assert "1 of 2" in out
    assert "unlabelled.nii" in err
    assert "unsegmented.nii" in err
