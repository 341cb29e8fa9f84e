"""The shipped weights keep the model card's promises."""

import nibabel as nib
import numpy as np
import pytest

from angiolift.io import load_scan, voxels
from angiolift.phantoms import head_phantom, neck_phantom
from angiolift.pipeline.model import SHIPPED
from angiolift.pipeline.segmenter import Segmenter
from scripts.benchmarks import shipped


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter(device="cpu")


def test_the_weights_are_small_and_know_phantoms_alone(segmenter):
    assert (SHIPPED / "model.pt").stat().st_size < 5e6
    assert segmenter.model.info.mra_only


def test_an_unseen_phantom_keeps_its_lesions(segmenter):
    phantom = head_phantom(11, spacing=0.5, shape=(160, 150, 130), stenoses=2, aneurysms=3)
    mask = shipped.mask_of(segmenter, phantom.scan())
    assert shipped.dice(mask, phantom.label) > 0.85
    assert len(phantom.lesions) == 5
    for lesion in phantom.lesions:
        if lesion.kind == "aneurysm":
            assert shipped.sac_share(phantom, mask, lesion) >= shipped.KEPT_SHARE
        else:
            diameter = shipped.lumen_diameter(mask, phantom.affine, lesion)
            assert diameter == pytest.approx(lesion.diameter_mm, abs=0.5)


def test_the_carotids_of_a_contrast_neck_are_found(segmenter):
    phantom = neck_phantom(0)
    result = segmenter(phantom.scan())
    assert voxels(result.mask)[phantom.label].mean() > 0.9
    assert result.warnings == []


@pytest.mark.parametrize("background", [0, 100])
def test_a_vessel_12_mm_wide_is_solid(segmenter, background):
    x, y, z = np.indices((96, 96, 96))
    vessel = np.hypot(x - 48 - 0.2 * (z - 48), y - 48) < 10
    rng = np.random.default_rng(0)
    signal = np.where(vessel, 400, background * (x > 5))
    image = np.hypot(rng.normal(signal, 6), rng.normal(0, 6, vessel.shape))
    mask = shipped.mask_of(segmenter, nib.Nifti1Image(image, np.diag([0.6, 0.6, 0.6, 1])))
    assert shipped.dice(mask, vessel) > 0.95


@pytest.mark.parametrize("background", [0, 100])
def test_a_drawn_cylinder_with_no_noise_is_found(segmenter, background):
    x, y, _ = np.indices((48, 48, 40))
    vessel = np.hypot(x - 24, y - 24) < 4
    scan = nib.Nifti1Image(np.where(vessel, 400.0, background), np.diag([0.6, 0.6, 0.6, 1]))
    assert shipped.dice(shipped.mask_of(segmenter, scan), vessel) > 0.9


def test_noise_and_bare_tissue_give_a_nearly_empty_mask_and_say_so(segmenter):
    noise = nib.Nifti1Image(np.random.default_rng(0).rayleigh(10, (80, 80, 80)), np.eye(4))
    for scan in (noise, head_phantom(0, spacing=1.2, vessels=False).scan()):
        result = segmenter(scan)
        assert voxels(result.mask).mean() < 1e-4
        assert "no vessel was found" in result.warnings[0]


@pytest.mark.parametrize("name", ["RAS.nii.gz", "anatomical.nii", "little.nii.gz", "ras.hdr"])
def test_other_head_scans_are_flagged(segmenter, format_files, name):
    assert "does not look like" in segmenter(format_files / "nifti" / name).warnings[-1]


def test_an_anatomical_scan_is_flagged_by_its_content_alone(segmenter, format_files):
    fine = nib.Nifti1Image(voxels(load_scan(format_files / "nifti" / "RAS.nii.gz")), np.eye(4))
    assert "much brighter than tissue" in segmenter(fine).warnings[-1]


def test_real_labelled_scans(segmenter, real_data):
    bullitt = shipped.score_set(segmenter, real_data / "bullitt" / "val")
    assert bullitt.dice.mean() >= 0.5 and not bullitt.flagged.any()
    icbm = shipped.score_set(segmenter, real_data / "icbm")
    assert icbm.found >= 0.9 and icbm.share < 0.006 and not icbm.flagged
