"""A folder of masks is the same through the command and through configs/inference.yaml."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest

import angiolift
from angiolift.io import read_label
from angiolift.pipeline.model import load_model, save_model
from tests.cohort.scans import (
    command,
    dice,
    in_ras,
    other_model,
    phantom,
    read_table,
    run_config,
    stored,
    write_scan,
)
from tests.io.builders import dicom_slices, write_dicom, write_itk, write_nifti


def by_command(scans, output, **options):
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]
    command("segment", scans, "--output", output, *flags)


def by_config(scans, output, **options):
    run_config("inference.yaml", dataset_dir=str(scans), output_dir=str(output), **options)


@pytest.fixture(params=[by_command, by_config])
def interface(request):
    return request.param


def test_every_form_gives_the_functions_mask_on_its_own_grid(interface, tmp_path):
    scans, out, made = tmp_path / "in", tmp_path / "out", phantom()
    write_scan(scans / "1.2 é.nii.gz", axes="SLP")
    write_scan(scans / "site" / "1.2 é.nii.gz", axes="AIR")
    write_itk(scans / "001.nrrd", stored().astype(np.uint16), made.affine)
    write_dicom(scans / "study", dicom_slices(stored(), made.affine)[::-1])
    write_nifti(scans / "coarse.nii", made.image[:, :, ::3], made.affine @ np.diag([-1, 1, 3, 1]))
    metres = nibabel.Nifti1Image(made.image, np.diag([1e-3, 1e-3, 1e-3, 1]) @ made.affine)
    metres.header.set_xyzt_units("meter")
    metres.set_qform(np.diag([8e-4, 8e-4, 8e-4, 1]), 1, update_affine=False)
    metres.to_filename(scans / "metres.nii")

    interface(scans, out)

    rows = read_table(out / "masks.csv")
    assert [row["name"] for row in rows] == ["001", "1.2 é", "coarse", "metres", "site/1.2 é", "study"]
    for row in rows:
        mask, expected = nibabel.load(out / row["mask"]), angiolift.segment(row["source"])
        assert mask.get_data_dtype() == np.uint8
        np.testing.assert_array_equal(mask.dataobj, expected.dataobj)
        np.testing.assert_allclose(mask.get_sform(), expected.get_sform())
        np.testing.assert_allclose(mask.get_qform(), expected.get_qform())
        assert row["name"] == "coarse" or dice(in_ras(out / row["mask"]), made.label) > 0.7
        assert (row["model"], row["model_sha256"]) == ("shipped", load_model().digest)
        assert row["version"] == angiolift.__version__


def test_bad_scans_are_listed_and_warnings_reach_the_table(interface, tmp_path, capsys):
    scans, out = tmp_path / "in", tmp_path / "out"
    private = {"PatientName": "Doe^Jane", "PatientID": "ID-4711", "StudyDate": "19990203"}
    write_dicom(scans / "ct", dicom_slices(stored(), Modality="CT", StudyInstanceUID="1.9", **private))
    write_dicom(scans / "mr", dicom_slices(stored(), phantom().affine, **private))
    holes = phantom().image.copy()
    holes[0, 0, :7] = np.nan
    write_nifti(scans / "=1+1.nii", holes, phantom().affine)
    (scans / "cut.nii.gz").write_bytes(write_scan(tmp_path / "whole.nii.gz").read_bytes()[:999])

    with pytest.raises(SystemExit, match="2 done, 0 skipped, 2 failed"):
        interface(scans, out)

    rows = {row["name"]: row for row in read_table(out / "masks.csv")}
    assert "7 voxels are NaN" in rows["'=1+1"]["warnings"]
    assert "modality is CT" in rows["ct"]["cause"]
    assert sorted(path.name for path in out.glob("*.nii.gz")) == ["=1+1.nii.gz", "mr.nii.gz"]
    said = "".join(capsys.readouterr())
    assert "7 voxels are NaN" in said
    assert rows["cut"]["cause"] in said
    kept = "".join(f"{path}{path.read_text()}" for path in out.rglob("*") if path.suffix in (".csv", ".json"))
    assert not [value for value in private.values() if value in said + kept]


def test_a_model_trained_by_the_user_takes_another_modality(interface, tmp_path):
    study = write_dicom(tmp_path / "ct", dicom_slices(stored(), phantom().affine, Modality="CT"))
    model = load_model()
    info = replace(model.info, mra_only=False, modalities=["CT"])
    save_model(tmp_path / "run", model.network.state_dict(), info)
    interface(study, tmp_path / "out", model=str(tmp_path / "run"))
    assert dice(in_ras(tmp_path / "out" / "ct.nii.gz"), phantom().label) > 0.7


def test_a_second_run_skips_refuses_or_overwrites(interface, tmp_path):
    scans = write_scan(tmp_path / "in" / "a.nii.gz").parent
    out, run = scans / "masks", str(other_model(tmp_path / "tuned"))
    interface(scans, out)
    first = in_ras(out / "a.nii.gz")
    interface(scans, out)
    assert [(row["status"], row["model"]) for row in read_table(out / "masks.csv")] == [
        ("skipped", "shipped")
    ]
    for options in ({"model": run}, {"threshold": 0.2}):
        with pytest.raises(SystemExit, match="1 failed"):
            interface(scans, out, **options)
    np.testing.assert_array_equal(in_ras(out / "a.nii.gz"), first)
    interface(scans, out, model=run, overwrite=True)
    assert in_ras(out / "a.nii.gz").sum() > first.sum()
    assert [(row["status"], row["model"]) for row in read_table(out / "masks.csv")] == [("done", "tuned")]


def test_someone_elses_table_is_kept(interface, tmp_path):
    scans = write_scan(tmp_path / "in" / "a.nii").parent
    (tmp_path / "masks.csv").write_text("mine")
    with pytest.raises(SystemExit, match=r"masks\.csv: already exists"):
        interface(scans, tmp_path)
    assert (tmp_path / "masks.csv").read_text() == "mine"


def test_probabilities_cut_at_the_threshold_are_the_mask(interface, tmp_path):
    interface(
        write_scan(tmp_path / "in" / "a.nii", axes="PSL").parent,
        tmp_path / "out",
        probabilities=True,
        threshold=0.3,
    )
    chances = in_ras(tmp_path / "out" / "a_probabilities.nii.gz")
    assert chances.dtype == np.float32
    np.testing.assert_array_equal(chances > 0.3, in_ras(tmp_path / "out" / "a.nii.gz"))


def test_each_angiogram_is_taken_unless_series_picks_one(interface, tmp_path):
    study = tmp_path / "study"
    write_dicom(study / "a", dicom_slices(stored(), phantom().affine, SeriesNumber=1))
    write_dicom(study / "b", dicom_slices(stored()[:, :, :30], phantom().affine, SeriesNumber=2))
    interface(study, tmp_path / "both")
    rows = read_table(tmp_path / "both" / "masks.csv")
    assert [nibabel.load(tmp_path / "both" / row["mask"]).shape[2] for row in rows] == [36, 30]
    for status in ("done", "skipped"):
        interface(study, study / "out", series=2)
        (row,) = read_table(study / "out" / "masks.csv")
        assert (row["status"], row["series"]) == (status, rows[1]["series"])
    assert nibabel.load(study / "out" / "study.nii.gz").shape[2] == 30


def test_arteries_in_another_format(interface, tmp_path):
    scans = write_scan(tmp_path / "in" / "a.nii", axes="PSL").parent
    interface(scans, tmp_path / "out", arteries=True, format="nrrd")
    assert read_table(tmp_path / "out" / "masks.csv")[0]["mask"] == "a.nrrd"
    expected = read_label(angiolift.name_arteries(angiolift.segment(scans / "a.nii")))
    assert expected.voxels.max() > 1
    np.testing.assert_array_equal(read_label(tmp_path / "out" / "a.nrrd", expected).voxels, expected.voxels)
    with pytest.raises(SystemExit, match="1 failed"):
        interface(scans, tmp_path / "out", format="nrrd")


def test_a_new_mask_does_not_lie_beside_old_probabilities(interface, tmp_path):
    scan, out = write_scan(tmp_path / "in" / "a.nii"), tmp_path / "out"
    interface(scan.parent, out, probabilities=True)
    write_scan(scan, seed=1)
    interface(scan.parent, out, overwrite=True)
    assert sorted(path.name for path in out.glob("[!.]*")) == ["a.nii.gz", "masks.csv"]


def test_images_that_are_not_read_are_counted_and_named(interface, tmp_path, capsys):
    scans = write_scan(tmp_path / "in" / "a.nii").parent
    nibabel.MGHImage(phantom().image, phantom().affine).to_filename(scans / "b.mgz")
    (scans / "c.mnc").write_text("not what it says")
    (scans / "d.nii.gz").symlink_to("gone.nii.gz")
    (scans / "notes.txt").write_text("no image")
    with pytest.raises(SystemExit, match="2 done, 0 skipped, 2 failed"):
        interface(scans, tmp_path / "out")
    failed = [row for row in read_table(tmp_path / "out" / "masks.csv") if row["cause"]]
    assert [row["source"] for row in failed] == [str(scans / "c.mnc"), str(scans / "d.nii.gz")]
    said = capsys.readouterr().err
    assert all(row["source"] in said for row in failed)
