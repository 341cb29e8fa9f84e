"""The shipped weights keep the model card's promises."""

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from angiolift import InputError
from angiolift.io import load_scan, voxels
from angiolift.phantoms import head_phantom, neck_phantom
from angiolift.pipeline.model import SHIPPED
from angiolift.pipeline.segmenter import Segmenter
from scripts.benchmarks import shipped


@pytest.fixture(scope="module")
def segmenter():
    return Segmenter(device="cpu")


@pytest.fixture(scope="module")
def forced():
    return Segmenter(device="cpu", force=True)


def test_the_weights_are_small_and_know_mr_angiograms_alone(segmenter):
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
def test_a_drawn_cylinder_with_no_noise_is_found_by_force(forced, background):
    x, y, _ = np.indices((48, 48, 40))
    vessel = np.hypot(x - 24, y - 24) < 4
    scan = nib.Nifti1Image(np.where(vessel, 400.0, background), np.diag([0.6, 0.6, 0.6, 1]))
    assert shipped.dice(shipped.mask_of(forced, scan), vessel) > 0.9


def test_a_dim_artery_that_nothing_feeds_is_no_lump(segmenter):
    x, y, _ = np.indices((80, 60, 60))
    bright, dim = (np.hypot(x - centre, y - 30) < 5 for centre in (20, 60))
    signal = ndimage.gaussian_filter(np.select([bright, dim], [550.0, 190], 100 * (y > 5)), 0.7)
    image = np.hypot(*np.random.default_rng(0).normal([signal, 0 * signal], 6))
    assert shipped.mask_of(segmenter, nib.Nifti1Image(image, np.diag([0.5, 0.5, 0.5, 1])))[dim].mean() > 0.9


def test_noise_and_bare_tissue_are_refused_and_by_force_give_a_nearly_empty_mask(segmenter, forced):
    noise = nib.Nifti1Image(np.random.default_rng(0).rayleigh(10, (80, 80, 80)), np.eye(4))
    for scan in (noise, head_phantom(0, spacing=1.2, vessels=False).scan()):
        with pytest.raises(InputError, match=r"not an MR angiogram.*--force"):
            segmenter(scan)
        result = forced(scan)
        assert voxels(result.mask).mean() < 1e-4
        assert "no vessel was found" in result.warnings[0]


def test_a_mask_is_refused(segmenter):
    with pytest.raises(InputError, match="like a mask"):
        segmenter(head_phantom(0, spacing=1.0, shape=(60, 60, 40)).mask())


@pytest.mark.parametrize("name", ["RAS.nii.gz", "anatomical.nii", "little.nii.gz", "ras.hdr"])
def test_other_head_scans_are_refused(segmenter, format_files, name):
    with pytest.raises(InputError, match=r"not an MR angiogram|unfit"):
        segmenter(format_files / "nifti" / name)


def test_anatomical_scans_are_refused_by_their_content_alone(segmenter, format_files, real_data):
    fine = nib.Nifti1Image(voxels(load_scan(format_files / "nifti" / "RAS.nii.gz")), np.eye(4))
    for scan in (fine, real_data / "not_angiograms" / "t1.nii.gz"):
        with pytest.raises(InputError, match="not an MR angiogram"):
            segmenter(scan)


def test_every_export_of_a_phantom_gives_much_the_same_mask_or_a_warning(segmenter):
    scan = head_phantom(3, spacing=1.0).scan()
    for name, figure in shipped.exported(segmenter, [scan], "phantom"):
        assert float(figure.split(";")[0]) > 0.8 or figure.endswith("1 with a warning"), (name, figure)
        assert "0 refused" in figure


def test_clipped_real_scans_keep_their_scalp_out_and_their_trees_together(segmenter, real_data):
    scan = nib.as_closest_canonical(load_scan(real_data / "icbm/unlabelled/MNI_0590.nii.gz"))
    result = segmenter(scan)
    mask = voxels(result.mask) > 0
    assert shipped.scalp_share(voxels(scan), mask, np.array(scan.header.get_zooms())) <= 0.12
    assert ndimage.label(mask, np.ones((3, 3, 3)))[1] <= 500
    assert result.warnings == []


def test_real_labelled_scans(segmenter, real_data):
    bullitt = shipped.score_set(segmenter, real_data / "bullitt" / "val")
    assert bullitt.dice.mean() >= 0.53 and not bullitt.flagged.any()
    icbm = shipped.score_set(segmenter, real_data / "icbm")
    assert icbm.found >= 0.9 and icbm.share < 0.006 and not icbm.flagged


def test_a_thin_communicating_artery_is_whole(segmenter, real_data):
    assert shipped.crosses_the_pcom(segmenter, real_data)
