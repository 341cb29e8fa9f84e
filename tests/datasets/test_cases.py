import nibabel
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from angiolift.datasets import Case, load_case, load_cases, read_dataset
from tests.cohort.scans import phantom, write_scan
from tests.datasets.sets import VESSELS, write_set
from tests.io.builders import oblique, refusal, volume, write_itk, write_nifti


@pytest.fixture
def cases(tmp_path):
    return read_dataset(write_set(tmp_path, 3)).cases


def count(case, scan, label):
    return int(label.sum())


@pytest.mark.parametrize("stored", [np.uint8, np.int16, np.float32])
@pytest.mark.parametrize("values", [1, 255, 0.9999, np.indices(VESSELS.shape).sum(0) // 6 * 7 + 1])
def test_what_is_not_zero_is_vessel_however_it_was_scaled(cases, stored, values):
    label = nibabel.Nifti1Image((VESSELS * values).astype(float), oblique(), dtype=stored)
    label.as_reoriented([[1, -1], [2, 1], [0, -1]]).to_filename(cases[0].label)
    np.testing.assert_array_equal(load_case(cases[0])[1], VESSELS, strict=True)


def test_label_values_select_classes(cases):
    classes = volume() % 5
    write_nifti(cases[0].label, (classes * 0.9999).astype(np.float32))
    np.testing.assert_array_equal(load_case(cases[0], label_values=[1, 3])[1], classes % 2 == 1)


def test_each_load_sees_the_files_as_they_are_now(cases):
    assert load_cases(cases, count) == [VESSELS.sum()] * 3
    write_nifti(cases[1].label, np.zeros(VESSELS.shape, np.uint8))
    assert load_cases(cases, count) == [VESSELS.sum(), 0, VESSELS.sum()]


def test_all_faulty_cases_are_listed_together(cases):
    write_nifti(cases[0].label, np.uint8(VESSELS), np.eye(4))
    cases[2].image.unlink()
    message = refusal(load_cases, cases, count)
    assert "s00.nii.gz: on another grid" in message and "s02.nii.gz: no such file" in message
    assert "s01" not in message


def test_a_copy_of_a_training_scan_in_another_part_is_refused(tmp_path):
    write_set(tmp_path / "train", 2)
    (write_set(tmp_path / "val", 1, first=5) / "images" / "s05.nii.gz").unlink()
    turned = nibabel.load(tmp_path / "train/images/s01.nii.gz").as_reoriented([[1, -1], [2, 1], [0, -1]])
    write_itk(tmp_path / "val/images/s05.mha", np.float32(turned.dataobj), turned.affine)
    message = refusal(load_cases, read_dataset(tmp_path).cases, count)
    assert "s05.mha: this scan is in the validation part" in message and "s01.nii.gz" in message


def test_a_scan_and_its_label_cannot_change_places(tmp_path):
    scan, label = write_scan(tmp_path / "scan.nii"), write_scan(tmp_path / "label.nii", label=True)
    assert "scan.nii: not a mask" in refusal(load_case, Case("swapped", label, scan))
    assert "the same as its label" in refusal(load_case, Case("twice", label, label))


def test_a_label_that_its_editor_cropped_is_read_onto_its_scan(tmp_path):
    cropped = nibabel.load(write_scan(tmp_path / "whole.nii", label=True)).slicer[10:40, 5:]
    label = write_itk(tmp_path / "a.seg.nrrd", np.asarray(cropped.dataobj), cropped.affine)
    _, read = load_case(Case("a", write_scan(tmp_path / "a.nii"), label))
    assert read.sum() == cropped.get_fdata().sum() and np.array_equal(read[10:40, 5:], cropped.dataobj)


def test_an_interpolated_label_is_cut_at_one_half(tmp_path, caplog):
    blurred = gaussian_filter(np.float32(phantom().label), 0.6)
    case = Case(
        "a", write_scan(tmp_path / "a.nii"), write_nifti(tmp_path / "b.nii", blurred, phantom().affine)
    )
    np.testing.assert_array_equal(load_case(case)[1], blurred >= 0.5)
    assert "b.nii: its values are graded" in caplog.text


def test_a_set_with_nothing_to_learn_is_refused(cases):
    assert "the set is empty" in refusal(load_cases, [], count)
    assert "all labels are empty of the values 7" in refusal(load_cases, cases, count, [7])
