"""One scan in every form that users bring, and every kind of bad scan, through every interface."""

import itertools
import json
import shutil

import nibabel
import numpy as np
import pytest
from nibabel import Nifti1Image, Nifti1Pair, Nifti2Image
from pydicom.uid import RLELossless

import angiolift
from angiolift.io import find_scans, read_label, read_scan, scan_name
from tests.cohort.scans import command, dice, phantom, read_table, run_config, stored, write_scan
from tests.io.builders import dicom_slices, enhanced, oblique, refusal, write_dicom, write_itk, write_nifti

GRID = oblique(spacing=(0.8, 0.8, 0.8))
PRIVATE = {"PatientName": "Doe^Jane", "PatientID": "ID-4711", "StudyDate": "19990203"}


def slices(array=None, **tags):
    study = {"StudyInstanceUID": f"1.5.{next(_studies)}"}
    return dicom_slices(stored() if array is None else array, GRID, **study | PRIVATE | tags)


_studies = itertools.count(1)


def write_good_scans(folder):
    """All hold the same voxels at the same places, but for scale and offset."""
    values = stored()
    image = Nifti1Image(values, GRID)
    for number, (axes, signs) in enumerate(
        itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3))
    ):
        image.as_reoriented(np.column_stack([axes, signs])).to_filename(folder / f"order {number}.nii")
    for kind in ("uint16", "int32", "uint32", "int64", "uint64", "float64"):
        write_nifti(folder / f"{kind}.nii", values.astype(kind), GRID)
    Nifti2Image(values, GRID).to_filename(folder / "2024.10.nii.gz")
    Nifti1Pair(values, GRID).to_filename(folder / "001.hdr")
    Nifti1Image(values, GRID, image.header.as_byteswapped(">")).to_filename(folder / "big-endian é.NII")
    write_nifti(folder / "trailing.nii", values[..., None], GRID)
    write_nifti(folder / "z-scored.nii", np.float32((values - values.mean()) / values.std()), GRID)
    write_nifti(folder / "holes.nii", np.float32(np.where(values == values.min(), np.nan, values)), GRID)
    write_nifti(folder / "sheared.nii", values, GRID + np.eye(4, k=1) * [0, 1e-3, 1e-3, 0])
    Nifti1Image(values / values.max(), GRID, dtype=np.int16).to_filename(folder / "slope.nii")
    microns = Nifti1Image(values, np.diag([1e3, 1e3, 1e3, 1]) @ GRID)
    microns.header.set_xyzt_units("micron")
    microns.to_filename(folder / "microns.nii")
    only_qform = Nifti1Image(values, None)
    only_qform.set_qform(GRID, 1)
    only_qform.to_filename(folder / "qform.nii")
    for suffix in ("nrrd", "mha", "mhd"):
        write_itk(folder / f"{suffix}.{suffix}", values, GRID)

    write_dicom(folder / "enhanced", [enhanced(slices())])
    write_dicom(folder / "study" / "tof", slices(StudyInstanceUID="1.4")[::-1], name="{}")
    write_dicom(folder / "study" / "scout", slices(values[:, :, :3], StudyInstanceUID="1.4"))
    compressed = slices()
    write_dicom(folder.parent / "unzipped", compressed)
    for one in compressed:
        one.compress(RLELossless)
    shutil.make_archive(folder / "zipped", "zip", write_dicom(folder.parent / "unzipped", compressed))
    (folder / "._holes.nii").write_text("hidden")


def write_bad_scans(folder):
    """Each one's name, and words of its cause."""
    write_nifti(folder / "4d.nii", np.stack([stored()] * 2, -1))
    write_nifti(folder / "slice.nii", stored()[:, :, :1])
    write_nifti(folder / "constant.nii", np.ones_like(stored()))
    write_nifti(folder / "colour.nii", np.zeros((4, 4, 4), [(channel, "u1") for channel in "RGB"]))
    (folder / "empty.nrrd").touch()
    (folder / "cut.nii").write_bytes(write_nifti(folder / "cut.nii", stored()).read_bytes()[:999])
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    (folder / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    gap = slices()
    write_dicom(folder / "gap", gap[:9] + gap[10:])
    causes = {"4d": "4D", "slice": "2D slice", "constant": "constant", "colour": "RGB", "empty": "empty"}
    return causes | {"cut": "truncated", "huge": "too large", "gap": "missing"}


def with_labels(folder, write):
    """The labels are 0/255, and in yet another axis order."""
    (folder / "images").mkdir()
    made = write(folder / "images")
    label = Nifti1Image(phantom().label * np.uint8(255), GRID).as_reoriented([[2, -1], [0, 1], [1, -1]])
    (folder / "labels").mkdir()
    for scan in find_scans(folder / "images"):
        label.to_filename(folder / "labels" / f"{scan_name(scan)}.nii")
    return folder, made


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return with_labels(tmp_path_factory.mktemp("good"), write_good_scans)[0]


@pytest.fixture(scope="module")
def bad(tmp_path_factory):
    return with_labels(tmp_path_factory.mktemp("bad"), write_bad_scans)


def by_command(dataset, output):
    command("segment", dataset / "images", "--output", output)


def by_inference(dataset, output):
    run_config("inference.yaml", dataset_dir=dataset / "images", output_dir=output)


def by_evaluation(dataset, output):
    run_config("evaluate.yaml", dataset_dir=dataset, output_dir=output)


FOLDER_INTERFACES = [(by_command, "masks.csv"), (by_inference, "masks.csv"), (by_evaluation, "metrics.csv")]


@pytest.fixture(scope="module")
def expected(good):
    """The Python function's mask for each form."""
    return {scan_name(scan): angiolift.segment(scan) for scan in find_scans(good / "images")}


def test_every_form_gives_the_clean_files_mask(expected):
    clean = read_label(angiolift.segment(Nifti1Image(stored(), GRID)))
    assert len(expected) == 48 + 22
    for name, mask in expected.items():
        least = 1 if name.startswith("order") else 0.995
        assert dice(read_label(mask, clean).voxels, clean.voxels) >= least, name


@pytest.mark.parametrize(("interface", "table"), FOLDER_INTERFACES)
def test_a_folder_gives_the_functions_masks(good, expected, tmp_path, capsys, interface, table):
    interface(good, tmp_path)
    rows = {row["name"]: row for row in read_table(tmp_path / table)}
    assert rows.keys() == expected.keys()
    for name, row in rows.items():
        mask = read_label(tmp_path / row["mask"])
        np.testing.assert_array_equal(mask.voxels, expected[name].dataobj, name)
        np.testing.assert_allclose(mask.affine, read_scan(row["source"]).affine, atol=1e-4)
    if interface is by_evaluation:
        assert np.ptp([float(row["dice"]) for row in rows.values()]) < 0.01
    said = "".join(capsys.readouterr())
    assert "NaN or infinite" in said
    assert '"TOF"' in said
    assert not [value for value in PRIVATE.values() if value in said + (tmp_path / table).read_text()]


def test_training_sees_every_form_as_the_same_scan(good, expected, tmp_path, caplog):
    """With weights that hardly move, validation gives the shipped model's Dice."""
    cases = [
        {"image": str(scan), "label": str(good / "labels" / f"{scan_name(scan)}.nii")}
        for scan in find_scans(good / "images")
    ]
    other = {key: str(write_scan(tmp_path / f"{key}.nii", 1, label=key == "label")) for key in cases[0]}
    (tmp_path / "set.json").write_text(json.dumps({"training": [other], "validation": cases}))
    still = {"init_from": "shipped", "learning_rate": 1e-9, "max_epochs": 1, "steps_per_epoch": 1}
    run_config("train.yaml", dataset_dir=tmp_path / "set.json", output_dir=tmp_path / "run", **still)
    (epoch,) = read_table(tmp_path / "run" / "history.csv")
    clean = dice(np.asarray(expected["order 0"].dataobj), phantom().label)
    assert int(epoch["val_scans"]) == len(expected)
    assert float(epoch["val_dice"]) == pytest.approx(clean, abs=0.003)  # One wrong scan would cost 0.01.
    assert "NaN or infinite" in caplog.text


def test_one_bad_scan_is_refused_by_name_and_leaves_nothing(bad, tmp_path):
    folder, causes = bad
    for scan in find_scans(folder / "images"):
        message = refusal(angiolift.segment, scan)
        assert causes[scan_name(scan)] in message.partition(f"{scan}: ")[2], message
        with pytest.raises(SystemExit) as stopped:
            command("segment", scan, "--output", tmp_path / "mask.nii")
        assert str(stopped.value) == f"angiolift: {message}"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("interface", "table"), FOLDER_INTERFACES)
def test_a_folder_lists_each_bad_scan_with_its_cause(bad, tmp_path, interface, table):
    folder, causes = bad
    with pytest.raises(SystemExit, match=f"0 done, 0 skipped, {len(causes)} failed"):
        interface(folder, tmp_path)
    for row in read_table(tmp_path / table):
        assert causes[row["name"]] in row["cause"].partition(f"{row['source']}: ")[2]
    assert not list(tmp_path.rglob("*.nii.gz"))


def test_training_lists_every_bad_scan_before_it_starts(bad, tmp_path):
    folder, causes = bad
    with pytest.raises(SystemExit) as stopped:
        run_config("train.yaml", dataset_dir=folder, output_dir=tmp_path / "run", max_epochs=1)
    assert not [scan for scan in find_scans(folder / "images") if f"{scan}: " not in str(stopped.value)]
    assert f"{len(causes)} faults" in str(stopped.value)
    assert not list(tmp_path.iterdir())
