import nibabel
import numpy as np
import pytest

from angiolift.datasets import load_case, load_cases, read_dataset
from tests.datasets.sets import VESSELS, write_set
from tests.io.builders import oblique, refusal, volume, write_nifti


@pytest.fixture
def cases(tmp_path):
    return read_dataset(write_set(tmp_path, 3)).cases


def count(case, scan, label):
    return int(label.sum())


@pytest.mark.parametrize("stored", [np.uint8, np.int16, np.float32])
@pytest.mark.parametrize("values", [1, 255, 0.9999, volume() % 40 + 1])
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
    write_nifti(cases[0].label, affine=np.eye(4))
    cases[2].image.unlink()
    message = refusal(load_cases, cases, count)
    assert "s00.nii.gz: on another grid" in message and "s02.nii.gz: no such file" in message
    assert "s01" not in message


def test_a_set_with_nothing_to_learn_is_refused(cases):
    assert "the set is empty" in refusal(load_cases, [], count)
    assert "all labels are empty of the values 7" in refusal(load_cases, cases, count, [7])
