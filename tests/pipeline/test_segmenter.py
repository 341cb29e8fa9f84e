from dataclasses import replace

import nibabel
import numpy as np
import pytest
import torch
from monai.data import MetaTensor

import angiolift
from angiolift.phantoms import head_phantom
from angiolift.pipeline.inferer import ScanInferer
from angiolift.pipeline.model import load_model
from angiolift.pipeline.segmenter import Segmenter
from tests.cohort.scans import dice, phantom, write_scan


def mask_of(scan, **options):
    return Segmenter(**options)(scan).mask


@pytest.mark.parametrize("axes", ["RAS", "LPS", "SRA", "PIL"])
def test_the_mask_is_on_the_scans_grid_whatever_its_axes(tmp_path, axes):
    scan = nibabel.load(write_scan(tmp_path / "scan.nii", axes=axes))
    mask = mask_of(scan)
    assert (mask.shape, mask.get_data_dtype()) == (scan.shape, np.uint8)
    assert np.allclose(mask.affine, scan.affine)
    ras = nibabel.as_closest_canonical(mask).get_fdata()
    assert np.array_equal(ras, mask_of(phantom().scan()).get_fdata())
    assert dice(ras, phantom().label) > 0.7


@pytest.mark.parametrize("kind", [np.uint8, np.int16, np.uint16, np.uint32, np.float64, ">i2"])
def test_the_stored_type_does_not_matter_and_the_scan_is_left_alone(kind):
    whole_numbers = (phantom().image * (250 / phantom().image.max())).round().clip(0)
    stored = whole_numbers.astype(kind)
    mask = mask_of(nibabel.Nifti1Image(stored, phantom().affine)).get_fdata()
    assert dice(mask, mask_of(nibabel.Nifti1Image(whole_numbers, phantom().affine)).get_fdata()) > 0.999
    assert np.array_equal(stored, whole_numbers)


def test_the_inferer_gives_the_same_mask_and_needs_the_affine(tmp_path):
    scan, model = nibabel.load(write_scan(tmp_path / "scan.nii", axes="PIL")), load_model()
    inferer = ScanInferer(model.info.spacing_mm)
    values = torch.from_numpy(scan.get_fdata(dtype=np.float32))[None, None]
    logits = inferer(MetaTensor(values, affine=scan.affine), model.network)
    assert np.array_equal(logits[0, 0] > 0, mask_of(scan).get_fdata())
    with pytest.raises(angiolift.InputError, match="MetaTensor"):
        inferer(values, model.network)


def test_voxels_that_are_not_finite_are_background_and_counted():
    image = phantom().image.copy()
    image[0, 0, :3] = np.nan, np.inf, -np.inf
    with pytest.warns(UserWarning, match="3 voxels are NaN"):
        mask = angiolift.segment(nibabel.Nifti1Image(image, phantom().affine)).get_fdata()
    assert not mask[0, 0, :3].any()
    assert dice(mask, phantom().label) > 0.7


def test_a_doubt_about_the_scans_orientation_reaches_the_caller(tmp_path):
    nibabel.Nifti1Image(phantom().image, None).to_filename(tmp_path / "bare.nii")
    with pytest.warns(UserWarning, match="left and right"):
        angiolift.segment(tmp_path / "bare.nii")


@pytest.mark.parametrize("options", [{"threshold": 0}, {"threshold": float("nan")}, {"device": "cuda:99"}])
def test_bad_options_are_refused(options):
    with pytest.raises(angiolift.InputError, match=next(iter(options))):
        Segmenter(**options)


@pytest.mark.parametrize(("allowed", "native"), [(True, True), (True, False), (False, True)])
def test_bfloat16_needs_both_the_model_and_the_cpu_and_changes_little(monkeypatch, allowed, native):
    def segmented(allows):
        model = load_model()
        model.network.rays.register_forward_pre_hook(
            lambda *_: halved.append(torch.is_autocast_enabled("cpu"))
        )
        model = replace(model, info=replace(model.info, allows_bfloat16=allows))
        return mask_of(phantom().scan(), model=model, device="cpu").get_fdata()

    halved = []
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert dice(segmented(allowed), segmented(False)) > 0.99
    assert halved == [allowed and native, False]


@pytest.mark.parametrize("threshold", [0.01, 0.5, 0.9])
def test_the_mask_is_the_same_with_and_without_probabilities(threshold):
    scan, segmenter = head_phantom(2, spacing=1.0, shape=(70, 61, 45)).scan(), Segmenter(threshold=threshold)
    alone, beside = segmenter(scan), segmenter(scan, probabilities=True)
    np.testing.assert_array_equal(alone.mask.dataobj, beside.mask.dataobj)
    np.testing.assert_array_equal(alone.mask.dataobj, beside.probabilities.get_fdata() > threshold)
