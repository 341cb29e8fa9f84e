"""A model is not used outside what it knows, unless forced."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest

import angiolift
from angiolift.bundle.training import train
from angiolift.io import read_scan
from angiolift.pipeline import doubts
from angiolift.pipeline.model import describe_model, load_model
from angiolift.pipeline.plausibility import Verdict
from angiolift.pipeline.segmenter import Segmenter
from tests.cohort.scans import phantom, read_table, run_config, stored, write_scan
from tests.io.builders import dicom_slices, write_dicom, write_nifti

COARSE = np.diag([1.5, 1.5, 1.5, 1])


def tuned_on(folder, values, affine):
    image = write_nifti(folder / "scan.nii", values, affine)
    label = write_nifti(folder / "label.nii", phantom().label.astype(np.uint8), affine)
    brief = {"max_epochs": 1, "steps_per_epoch": 1}
    train(
        datalist=[{"image": image, "label": label}], output_dir=folder / "run", init_from="shipped", **brief
    )
    return folder / "run"


@pytest.fixture(scope="module")
def coarse_mr(tmp_path_factory):
    return tuned_on(tmp_path_factory.mktemp("coarse"), stored(), COARSE)


def test_a_model_tuned_on_coarse_scans_refuses_a_fine_one_unless_forced(coarse_mr, tmp_path):
    scan = write_scan(tmp_path / "in" / "fine.nii")
    with pytest.raises(
        angiolift.InputError, match=r"fine\.nii: unfit for the model run: .*finer than 1\.5.*--force"
    ):
        angiolift.segment(scan, model=coarse_mr)
    with pytest.warns(UserWarning):
        said = angiolift.segment(scan, model=coarse_mr, force=True).extra["warnings"]
    assert [text for text in said if "thin vessels would be lost" in text]
    assert [text for text in said if text.startswith("segmented at 1.")]

    settings = {"dataset_dir": scan.parent, "output_dir": tmp_path / "out", "model": coarse_mr}
    with pytest.raises(SystemExit, match="1 failed"):
        run_config("inference.yaml", **settings)
    run_config("inference.yaml", force="true", **settings)
    assert "thin vessels" in read_table(tmp_path / "out" / "masks.csv")[0]["warnings"]


def test_a_model_knows_the_modalities_it_was_trained_on(coarse_mr, tmp_path):
    hounsfield = (stored() - 1000).astype(np.int16)
    hounsfield[:4] = -1000
    on_ct = tuned_on(tmp_path, hounsfield, COARSE)
    assert [describe_model(run).modalities for run in (coarse_mr, on_ct)] == [["MR"], ["CT"]]
    for modality, knows, lacks in (("MR", coarse_mr, on_ct), ("CT", on_ct, coarse_mr)):
        study = write_dicom(tmp_path / modality, dicom_slices(stored(), COARSE, Modality=modality))
        assert Segmenter(knows)(study).mask.get_fdata().any()
        with pytest.raises(angiolift.InputError, match=f"its modality is {modality}"):
            Segmenter(lacks)(study)


@pytest.mark.parametrize(
    ("finest", "coarsest", "spacing", "reason"),
    [
        (0.3, 1.5, (0.15, 0.15, 0.15), None),
        (0.3, 1.5, (0.8, 0.8, 5.0), None),
        (0.5, 0.8, (0.39, 0.39, 0.7), None),
        (0.8, 0.8, (0.39, 0.39, 0.7), "none finer"),
        (0.4, 0.5, (1.5, 1.5, 1.5), "none coarser"),
    ],
)
def test_a_little_resampling_is_no_reason_to_refuse(finest, coarsest, spacing, reason):
    info = replace(describe_model(), spacing_mm=[[finest] * 3, [coarsest] * 3])
    said = info.unfit_for(read_scan(nibabel.Nifti1Image(stored(), np.diag([*spacing, 1]))))
    assert reason in said if reason else said is None


def test_what_is_no_angiogram_is_refused_only_by_a_model_that_knows_nothing_else(monkeypatch):
    monkeypatch.setattr(doubts, "judge", lambda *_: Verdict("it is flat", []))
    model, scan = load_model(), read_scan(phantom().scan())
    with pytest.raises(angiolift.InputError, match="not an MR angiogram: it is flat; add --force"):
        Segmenter(model)(scan)
    wider = replace(model, info=replace(model.info, mra_only=False))
    warned = doubts.warnings_about(scan, phantom().label)
    assert Segmenter(model, force=True)(scan).warnings == Segmenter(wider)(scan).warnings == warned != []
