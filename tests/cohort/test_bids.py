"""A BIDS data set in, and a derivative out."""

import csv
import json
import os
import shutil
import subprocess
from importlib.resources import files

import nibabel
import numpy as np
import pytest
from deno import find_deno_bin

from angiolift.cohort.bids import derived_name
from tests.cohort.scans import command, in_ras, read_table, write_scan

ANGIOGRAMS = [
    "sub-01/ses-1/anat/sub-01_ses-1_acq-tof_run-1_angio",
    "sub-01/ses-2/anat/sub-01_ses-2_part-mag_angio",
    "sub-02/ses-1/anat/sub-02_ses-1_angio",
]
OTHERS = [
    "sub-01/ses-1/anat/sub-01_ses-1_T1w",
    "sub-01/ses-2/anat/sub-01_ses-2_part-phase_angio",
    "sub-03/ses-1/anat/sub-03_ses-1_T1w",
    "derivatives/old/sub-01/ses-1/anat/sub-01_ses-1_desc-preproc_angio",
    "sourcedata/sub-01_angio",
]


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "study"
    for name in ANGIOGRAMS + OTHERS:
        write_scan(root / f"{name}.nii.gz")
    (root / "dataset_description.json").write_text('{"Name": "Phantoms", "BIDSVersion": "1.10.0"}')
    return root


def assert_valid(derivative):
    """By the official validator, started as its command does, but with no right to use the network."""
    validator = files("bids_validator_deno") / "bids-validator.js"
    said = subprocess.run(
        [
            find_deno_bin(),
            "run",
            "--allow-read",
            "--allow-env",
            "--allow-sys",
            validator,
            "--json",
            derivative,
        ],
        capture_output=True,
        text=True,
        env=os.environ | {"DENO_NO_UPDATE_CHECK": "1"},
    )
    result = json.loads(said.stdout)
    assert [issue for issue in result["issues"]["issues"] if issue["severity"] == "error"] == []
    assert sorted(result["summary"]["subjects"]) == ["01", "02"]
    assert said.returncode == 0


def subjects(table):
    return [(row["subject"], row["session"], row["participant_id"]) for row in read_table(table)]


def test_segment_writes_a_valid_derivative_of_the_angiograms_alone(root, capsys):
    out = root / "derivatives" / "angiolift"
    command("segment", root, "--output", out, "--arteries", "--probabilities")
    assert "1 of 3 subjects have no *_angio image: sub-03" in capsys.readouterr().out
    assert [row["name"] for row in read_table(out / "masks.csv")] == ANGIOGRAMS
    assert subjects(out / "masks.csv") == [
        ("01", "1", "sub-01"),
        ("01", "2", "sub-01"),
        ("02", "1", "sub-02"),
    ]
    stem = out / ANGIOGRAMS[2].removesuffix("_angio")
    mask, names = (in_ras(f"{stem}_desc-{kind}.nii.gz") for kind in ("vessels_mask", "arteries_dseg"))
    assert np.array_equal(mask, names > 0)
    assert np.array_equal(mask, in_ras(f"{stem}_label-vessels_probseg.nii.gz") > 0.5)
    with stem.with_name(f"{stem.name}_desc-arteries_dseg.tsv").open() as file:
        table = {int(row["index"]): row["abbreviation"] for row in csv.DictReader(file, delimiter="\t")}
    assert table[7] == "L-MCA"
    assert set(np.unique(names)) <= {0, *table}
    (source,) = json.loads(stem.with_name(f"{stem.name}_desc-vessels_mask.json").read_text())["Sources"]
    link = json.loads((out / "dataset_description.json").read_text())["DatasetLinks"]["raw"]
    assert (out / link / source.removeprefix("bids:raw:")).samefile(root / f"{ANGIOGRAMS[2]}.nii.gz")
    assert_valid(out)

    command("measure", out, "--scan", root, "--output", root.parent / "measures")
    assert subjects(root.parent / "measures" / "cohort.csv") == subjects(out / "masks.csv")

    # A correction to only one of a scan's two masks must not be passed over.
    image = nibabel.load(f"{stem}_desc-vessels_mask.nii.gz")
    nibabel.Nifti1Image(np.zeros(image.shape, np.uint8), image.affine).to_filename(image.get_filename())
    with pytest.raises(SystemExit, match="1 failed"):
        command("report", root / "sub-02", "--masks", out, "--output", root.parent / "report")
    assert "keep the corrected one only" in read_table(root.parent / "report" / "cohort.csv")[0]["cause"]


def test_report_writes_a_valid_derivative_that_takes_one_more_subject(root, tmp_path):
    out, late = tmp_path / "report", shutil.move(root / "sub-02", tmp_path)
    command("report", root, "--output", out)
    description = out / "dataset_description.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"Authors": ["A lab"]}))
    shutil.move(late, root)
    command("report", root / f"{ANGIOGRAMS[2]}.nii.gz", "--output", out)
    assert [row["name"] for row in read_table(out / "cohort.csv")] == ANGIOGRAMS
    assert subjects(out / "cohort.csv")[2] == ("02", "1", "sub-02")
    assert len(list(out.glob("sub-*/ses-*/anat/*_desc-vessels_mask.nii.gz"))) == 3
    assert "A lab" in description.read_text()
    assert_valid(out)
    with pytest.raises(SystemExit, match="takes only"):
        command("report", root / f"{OTHERS[0]}.nii.gz", "--output", out)


def test_what_would_make_no_derivative_is_refused(root, tmp_path):
    with pytest.raises(SystemExit, match="NIfTI only"):
        command("segment", root, "--output", tmp_path / "out", "--format", "nrrd")
    other = root / "derivatives" / "old"
    (other / "dataset_description.json").write_text('{"GeneratedBy": [{"Name": "another tool"}]}')
    with pytest.raises(SystemExit, match="another BIDS data set"):
        command("segment", root, "--output", other, "--overwrite")
    for subject in ("sub-01", "sub-02"):
        shutil.rmtree(root / subject)
    with pytest.raises(SystemExit, match=r"with no sub-\*/anat/\*_angio"):
        command("segment", root, "--output", tmp_path / "out")
    write_scan(root / "sub-04" / "anat" / "sub-04_tof_angio.nii.gz")
    with pytest.raises(SystemExit, match="0 done, 0 skipped, 1 failed"):
        command("segment", root, "--output", tmp_path / "out")


def test_names_keep_the_order_of_entities():
    name = "sub-1/anat/sub-1_run-2_desc-preproc_angio"
    assert derived_name(name, "mask") == "sub-1/anat/sub-1_run-2_desc-preprocVessels_mask"
    assert derived_name(name, "probseg") == "sub-1/anat/sub-1_run-2_label-vessels_desc-preproc_probseg"
