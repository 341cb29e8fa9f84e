import nibabel
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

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
    command("evaluate", folders[0] / "a.nii", folders[0] / "a.nii", "--label_values", 7, 255)
    assert "\ndice               1.0000" in capsys.readouterr().out


def test_values_that_no_label_has_are_refused(folders, tmp_path):
    with pytest.raises(SystemExit, match="all labels are empty of the values 2"):
        command("evaluate", *folders, "--label_values", 2, "--output", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_probabilities_are_cut_at_one_half_and_a_scan_is_refused(folders, tmp_path, capsys):
    chances, label = gaussian_filter(np.float32(phantom().label), 0.6), folders[1] / "a.nii.gz"
    command("evaluate", write_nifti(tmp_path / "p.nii", chances, phantom().affine), label)
    out, err = capsys.readouterr()
    assert f"\ndice               {dice(chances >= 0.5, phantom().label):.4f}" in out and "graded" in err
    with pytest.raises(SystemExit, match="not a mask"):
        command("evaluate", write_scan(tmp_path / "scan.nii"), label)


@pytest.mark.parametrize("is_label_cropped", [False, True])
def test_a_mask_that_its_editor_cropped_is_scored_whole(tmp_path, capsys, is_label_cropped):
    whole = nibabel.load(write_scan(tmp_path / "whole.nii", label=True))
    whole.slicer[:30].to_filename(tmp_path / "mask.nii")
    whole.slicer[20 * is_label_cropped :].to_filename(tmp_path / "label.nii")
    command("evaluate", tmp_path / "mask.nii", tmp_path / "label.nii")
    x = np.indices(whole.shape)[0]
    expected = dice(phantom().label & (x < 30), phantom().label & (x >= 20 * is_label_cropped))
    assert f"\ndice               {expected:.4f}" in capsys.readouterr().out


def test_named_arteries_are_scored_name_by_name(folders, tmp_path, capsys):
    label, mask = np.zeros((2, 30, 12, 12), np.uint8)
    label[:20, 1:4, 1:4] = mask[:10, 1:4, 1:4] = 4
    label[20:, 1:4, 1:4], mask[10:, 1:4, 1:4] = 17, 5  # TopBrain's M2 is our MCA.
    label[:, 7:10, 7:10], mask[:, 7:10, 7:10] = 6, 7
    pair = write_nifti(tmp_path / "mask.nii", mask), write_nifti(tmp_path / "label.nii", label)
    command("evaluate", *pair, "--output", tmp_path / "out")
    dices = {row["artery"]: float(row["dice"]) for row in read_table(tmp_path / "out/metrics_by_artery.csv")}
    assert dices == pytest.approx({"R-ICA": 2 / 3, "R-MCA": 2 / 3, "L-ICA": 0, "L-MCA": 0})
    summary = read_table(tmp_path / "out/summary_by_artery.csv")
    assert [row["missed"] + row["extra"] for row in summary] == ["00", "10", "00", "01"]
    assert "R-MCA" in capsys.readouterr().out
    command("evaluate", write_nifti(tmp_path / "plain.nii", np.uint8(mask > 0)), pair[1], "--arteries")
    assert "not cerebral" in capsys.readouterr().out  # Two bars are no head.
    with pytest.raises(SystemExit, match="holds no artery values"):
        command("evaluate", *folders, "--arteries")
    command("evaluate", *folders, "--output", tmp_path / "out", "--overwrite")
    assert not list((tmp_path / "out").glob("*by_artery*"))


def test_whatever_is_left_out_is_named_and_fails_the_command(folders, capsys):
    masks, labels = folders
    write_nifti(masks / "b.nii", np.uint8(phantom().label))
    write_nifti(masks / "unlabelled.nii")
    write_nifti(labels / "unsegmented.nii")
    with pytest.raises(SystemExit, match="another grid"):
        command("evaluate", masks, labels)
    out, err = capsys.readouterr()
    assert "1 of 2" in out
    assert "unlabelled.nii" in err
    assert "unsegmented.nii" in err
