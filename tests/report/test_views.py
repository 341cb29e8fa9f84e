import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import center_of_mass

from angiolift.report.pictures import save_sheet
from angiolift.report.views import half_turn, stills
from angiolift.report.volume import Volume
from tests.report.scenes import CORNER, assert_towards_corner, one_sided, scan_of


def centre_of(picture):
    y, x = (np.array(center_of_mass(picture)) + 0.5) / picture.shape
    return x, y


def assert_one_sided(volume):
    for view in stills(volume, CORNER[None]) + half_turn(volume, CORNER[None]):
        assert_towards_corner(view.marks, *centre_of(view.grey > 200))
        assert centre_of(view.mask) == pytest.approx(centre_of(view.grey > 200), abs=0.01)
        assert view.spots[0] == pytest.approx(centre_of(view.mask), abs=1 / min(view.mask.shape))


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.permutations([0, 1, 2]), st.tuples(*[st.sampled_from([1, -1])] * 3))
def test_marks_mask_and_spots_follow_the_patient_in_any_axis_order(order, flips):
    mask = one_sided()
    assert_one_sided(Volume.of(scan_of(mask).as_reoriented(np.column_stack([order, flips])), mask))


def test_shrinking_and_cropping_keep_places():
    mask = one_sided()
    volume = Volume.of(scan_of(mask), mask)
    assert volume.at_most(30).values.shape == (24, 28, 24)
    assert_one_sided(volume.at_most(30))
    for view in stills(volume.around(CORNER, 16), CORNER[None]):
        assert view.size_mm == pytest.approx((16, 16), abs=1)
        assert centre_of(view.mask) == pytest.approx((0.5, 0.5), abs=0.05)


def test_views_are_radiological():
    mask = one_sided()
    volume = Volume.of(scan_of(mask), mask)
    assert ["".join(view.marks) for view in stills(volume, CORNER[None])] == ["RLAP", "RLSI", "APSI"]
    assert [view.marks[0] for view in half_turn(volume, CORNER[None])[::4]] == [
        "R",
        "RA",
        "AR",
        "A",
        "AL",
        "LA",
    ]


@pytest.mark.parametrize("padding", [0, np.nan, np.inf])
def test_padding_is_not_drawn(padding):
    mask = one_sided()
    values = np.pad(scan_of(mask).get_fdata(), 20, constant_values=padding)
    scan, padded = (nib.Nifti1Image(array, mask.affine) for array in (values, np.pad(mask.dataobj, 20)))
    volume = Volume.of(scan, padded).without_padding()
    assert volume.values.shape == mask.shape
    assert all(view.grey[view.mask].min() > 200 for view in stills(volume, CORNER[None]))


def test_a_saved_picture_has_its_marks_drawn_in(tmp_path):
    mask = one_sided()
    axial = stills(Volume.of(scan_of(mask), mask), CORNER[None])[0]
    save_sheet([axial], tmp_path / "sheet.png", side=300)
    red, green, blue = np.moveaxis(np.asarray(Image.open(tmp_path / "sheet.png")).astype(int), -1, 0)
    assert_towards_corner("RLAP", *centre_of(red - green > 80))
    yellow = green - blue > 50
    left, right = yellow[135:165, :25], yellow[135:165, -25:]
    assert left.sum() > right.sum() > 0  # an R takes more ink than an L
    assert yellow[:25, 135:165].any()
    assert yellow[-25:, 135:165].any()
