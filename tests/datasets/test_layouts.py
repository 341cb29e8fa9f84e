import json
import shutil

import numpy as np
import pytest

from angiolift.datasets import load_case, pair_masks, read_dataset, split_from_lists
from tests.datasets.sets import VESSELS, names, sizes, write_set
from tests.io.builders import refusal, write_dicom, write_itk, write_nifti


def entries(numbers, **fields):
    return [
        {"image": f"images/s{n:02}.nii.gz", "label": f"./labels/s{n:02}.nii.gz", **fields} for n in numbers
    ]


@pytest.mark.parametrize(
    ("count", "expected"), [(1, (1, 0, 0)), (4, (4, 0, 0)), (5, (3, 1, 1)), (20, (14, 3, 3))]
)
def test_a_plain_set_is_split_by_scan(tmp_path, count, expected):
    split = read_dataset(write_set(tmp_path, count))
    assert sizes(split) == expected and len(set(names(split.cases))) == count


def test_a_seed_repeats_its_split_wherever_the_set_lies(tmp_path):
    shutil.copytree(write_set(tmp_path / "a", 20), tmp_path / "b")
    first, moved, other = (read_dataset(tmp_path / n, seed=s) for n, s in [("a", 0), ("b", 0), ("a", 1)])
    assert names(first.cases) == names(moved.cases) != names(other.cases)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [((6, 2, 1), (6, 2, 1)), ((2, 2, 0), (2, 2, 0)), ((10, 0, 0), (8, 2, 0)), ((10, 0, 3), (8, 2, 3))],
)
def test_a_given_split_is_honoured_and_validation_drawn_if_absent(tmp_path, counts, expected):
    for part, count in zip(("train", "val", "test"), counts, strict=True):
        write_set(tmp_path / part, count, first=20 * len(part))
    split = read_dataset(tmp_path)
    assert sizes(split) == expected
    assert all(case.image.is_relative_to(tmp_path / "test") for case in split.test)


@pytest.mark.parametrize("ending", ["", "_0000"])
def test_decathlon_and_nnunet_sets_are_read(tmp_path, ending):
    write_set(tmp_path, 10, "imagesTr", "labelsTr", ending)
    write_set(tmp_path, 1, "imagesTs", "kept apart", ending, first=10)
    (tmp_path / "dataset.json").write_text('{"channel_names": {"0": "MRA"}}')
    assert sorted(names(read_dataset(tmp_path).cases)) == [f"s{number:02}" for number in range(10)]
    (tmp_path / "kept apart").rename(tmp_path / "labelsTs")
    assert names(read_dataset(tmp_path).test) == ["s10"]


def test_formats_name_endings_and_hidden_files_may_be_mixed(tmp_path):
    write_set(tmp_path, 1)
    write_itk(tmp_path / "images" / "b.1.nrrd")
    write_dicom(tmp_path / "images" / "c" / "DICOM")
    for name in "b.1_seg.nii", "c.nii":
        write_nifti(tmp_path / "labels" / name, VESSELS.astype(np.uint8))
    for name in "images/.DS_Store", "images/._s00.nii.gz", "labels/._s00.nii.gz":
        (tmp_path / name).write_bytes(b"\0\5\26\7")
    split = read_dataset(tmp_path)
    assert names(split.train) == ["b.1", "c", "s00"]
    assert all(np.array_equal(load_case(case)[1], VESSELS) for case in split.train)


def test_every_fault_is_listed_in_one_refusal(tmp_path):
    write_set(tmp_path, 6)
    (tmp_path / "labels/s00.nii.gz").unlink()
    write_nifti(tmp_path / "labels/s01.nii.gz", np.uint8(VESSELS), np.eye(4))
    (tmp_path / "images/s02.nii.gz").write_text("cut")
    write_nifti(tmp_path / "labels/s03.nii")
    write_nifti(tmp_path / "images/s04_0001.nii.gz")
    lines = refusal(read_dataset, tmp_path).splitlines()
    assert lines[0] == "5 faults:"
    for number, cause in enumerate(
        ["no label", "another grid", "damaged", "several labels", "further channel"]
    ):
        assert sum(f"s{number:02}" in line and cause in line for line in lines) == 1


def test_a_label_with_no_scan_is_reported(tmp_path, caplog):
    (write_set(tmp_path, 2) / "images/s01.nii.gz").unlink()
    assert names(read_dataset(tmp_path).cases) == ["s00"] and "s01.nii.gz" in caplog.text


def test_an_empty_or_unknown_set_is_refused(tmp_path):
    assert "no such folder" in refusal(read_dataset, tmp_path / "gone")
    assert "no training set" in refusal(read_dataset, tmp_path)
    (tmp_path / "images").mkdir()
    assert "the set is empty" in refusal(read_dataset, tmp_path)


@pytest.mark.parametrize(
    ("datalist", "expected"),
    [
        ({"training": entries(range(7)), "validation": entries([7]), "test": entries([8, 9])}, (7, 1, 2)),
        ({"training": entries(range(10)), "test": ["imagesTs/unlabelled.nii.gz"]}, (6, 2, 2)),
        ({"training": entries(range(3), fold=0) + entries(range(3, 10), fold=1)}, (7, 3, 0)),
        (entries(range(10)), (6, 2, 2)),
        ({"Train": entries(range(6)), "valid": entries([6, 7, 8]), "Test": entries([9])}, (6, 3, 1)),
        ({"train_set": entries(range(6)), "Validation": entries(range(6, 10)), "tags": ["x"]}, (6, 4, 0)),
        ({"training": entries(range(9)), "testing": entries([9])}, (8, 1, 1)),
        ({"training": entries(range(4), fold="0") + entries(range(4, 10), fold="1")}, (6, 4, 0)),
        ({"training": entries(range(4), Fold="fold_2") + entries(range(4, 10), Fold=3)}, (6, 4, 0)),
        ({"training": entries(range(4), fold=0) + entries(range(4, 10))}, (6, 4, 0)),
        ({"training": entries(range(10), fold=0)}, (6, 2, 2)),
        (
            entries(range(5), split="train") + entries([5, 6], split="dev") + entries([7], split="TEST"),
            (5, 2, 1),
        ),
    ],
)
def test_a_datalist_is_read_from_its_own_folder(tmp_path, datalist, expected):
    (write_set(tmp_path, 10) / "datalist.json").write_text(json.dumps(datalist), encoding="utf-8-sig")
    split = read_dataset(tmp_path / "datalist.json")
    assert sizes(split) == expected and all(case.label.is_file() for case in split.cases)
    assert read_dataset(tmp_path) == split


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not a JSON datalist"),
        ('{"trainig": []}', 'needs a "training" list'),
        (json.dumps({"training": entries([0]), "held_out": entries([1])}), 'which part "held_out" is'),
        (json.dumps({"training": entries([0]), "val": entries([1]), "dev": entries([2])}), 'part "dev"'),
        ('{"training": [], "test": [], "training": []}', '"training" stands in it twice'),
        (json.dumps(entries([0], fold="A")), "which part \"fold\": 'A' means"),
        ('{"training": []}', "empty"),
        ('{"training": [{"image": "a.nii"}]}', 'entry 1 (a.nii) has no "label"'),
        ('{"training": [{"image": ["a.nii", "b.nii"], "label": "c.nii"}]}', "one scan"),
    ],
)
def test_a_wrong_datalist_is_refused(tmp_path, text, cause):
    (write_set(tmp_path, 3) / "datalist.json").write_text(text)
    assert cause in refusal(read_dataset, tmp_path / "datalist.json")
    assert cause in refusal(read_dataset, tmp_path)


@pytest.mark.parametrize(
    "folders",
    [
        ("Train/{}", "Val/{}", "TEST/{}"),
        ("training/{}", "dev/{}", "test_set/{}"),
        ("{}/train", "{}/valid", "{}/test"),
        ("{}Tr", "{}Va", "{}Ts"),
        ("{}", "val/{}", "{}_test"),
    ],
)
@pytest.mark.parametrize("kinds", [("images", "labels"), ("Images", "Labels")])
def test_every_way_to_name_the_parts_folders_is_honoured(tmp_path, folders, kinds):
    for folder, count, first in zip(folders, (5, 3, 2), (0, 5, 8), strict=True):
        write_set(tmp_path, count, *map(folder.format, kinds), first=first)
    split = read_dataset(tmp_path)
    assert (names(split.val), names(split.test), len(split.train)) == (
        ["s05", "s06", "s07"],
        ["s08", "s09"],
        5,
    )


@pytest.mark.parametrize(
    ("folders", "cause"),
    [
        (("train/{}", "held_out/{}"), "held_out/images: unclear which part"),
        (("train/{}", "val/{}", "dev/{}"), "unclear which part"),
        (("train/{}", "{}"), "unclear which part"),
        (("{}/train", "{}/val", "{}"), "s02.nii.gz: unclear which part"),
        (("train/{}", "val/my_{}"), "val: has no images/ folder"),
    ],
)
def test_folders_of_no_clear_part_are_refused(tmp_path, folders, cause):
    for first, folder in enumerate(folders):
        write_set(tmp_path, 1, folder.format("images"), folder.format("labels"), first=first)
    assert cause in refusal(read_dataset, tmp_path)


def test_nnunets_own_split_is_honoured(tmp_path):
    write_set(tmp_path, 6, "imagesTr", "labelsTr", "_0000")
    (tmp_path / "splits_final.json").write_text(
        json.dumps([{"train": ["s00", "s01"], "val": ["s04", "s05"]}])
    )
    assert names(read_dataset(tmp_path).cases) == ["s00", "s01", "s04", "s05"]


def test_one_file_in_two_parts_is_refused_and_never_drawn_into_two(tmp_path, monkeypatch):
    monkeypatch.chdir(write_set(tmp_path, 6))
    (tmp_path / "link.nii.gz").symlink_to("images/s01.nii.gz")
    linked = [{"image": "link.nii.gz", "label": "labels/s01.nii.gz"}]
    assert "in the validation part, and, as" in refusal(split_from_lists, entries(range(3)), linked)
    assert sizes(split_from_lists(3 * entries(range(6)))) == (15, 3, 0)


def test_the_scans_of_one_bids_subject_are_drawn_into_one_part():
    files = [f"sub-{subject}_ses-{session}_angio.nii" for subject in range(7) for session in "abc"]
    split = split_from_lists([{"image": file, "label": f"labels/{file}"} for file in files])
    assert sizes(split) == (18, 3, 0) and len({name[:5] for name in names(split.val)}) == 1


@pytest.mark.parametrize("count", [2, 10])
def test_a_saved_split_reads_back_from_anywhere(tmp_path, monkeypatch, count):
    monkeypatch.chdir(write_set(tmp_path / "sét", count, "imagesTr", "labelsTr", "_0000"))
    read_dataset(".", seed=3).save(tmp_path / "run" / "split.json")
    monkeypatch.chdir(tmp_path)
    assert read_dataset(tmp_path / "run" / "split.json", seed=4) == read_dataset(tmp_path / "sét", seed=3)


def test_lists_in_memory_make_a_split():
    assert sizes(split_from_lists(entries(range(10)), entries([10]))) == (10, 1, 0)
    assert sizes(split_from_lists(entries(range(10)), [])) == (8, 2, 0)
    same_name = [{"image": f"{folder}/x.nii", "label": f"{folder}/y.nii"} for folder in "ab"]
    assert names(split_from_lists(same_name).train) == ["x", "x (2)"]
    assert "empty" in refusal(split_from_lists, [])


def test_masks_are_paired_with_labels_by_name(tmp_path):
    masks, labels = write_set(tmp_path, 2, "masks", ending="_0000") / "masks", tmp_path / "labels"
    assert [case.label.name for case in pair_masks(masks, labels)] == ["s00.nii.gz", "s01.nii.gz"]
    assert pair_masks(masks / "s00_0000.nii.gz", labels / "s01.nii.gz")[0].label.name == "s01.nii.gz"
    write_nifti(masks / "extra.nii")
    assert "extra.nii: no label" in refusal(pair_masks, masks, labels)
