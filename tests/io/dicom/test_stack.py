import numpy as np
import pytest

from angiolift.io import (
    read_scan,
)
from tests.io.builders import (
    assert_same_in_patient,
    dicom_slices,
    enhanced,
    oblique,
    refusal,
    volume,
    write_dicom,
)


def series(count=12, affine=None, seed=0, **tags):
    return dicom_slices(volume((7, 6, count), seed), affine, SeriesInstanceUID="1.7", **tags)


def sheared(degrees):
    shear = np.eye(4)
    shear[1, 2] = np.tan(np.radians(degrees)) * 0.8 / 0.6
    return oblique() @ shear


def moved(voxels):
    return oblique(origin=(oblique() @ (*voxels, 1))[:3])


BROKEN = [
    ("missing slices", lambda: series()[:1] + series()[2:]),
    ("missing slices", lambda: series(60)[:30] + series(60)[31:]),
    ("missing slices", lambda: series(4)[:2] + series(4)[3:]),
    ("uneven", lambda: series()[:6] + series(affine=moved((0, 0, 0.5)))[6:]),
    ("doubled", lambda: series() + series(seed=1)[4:5]),
    ("time series", lambda: series() + series(seed=1)),
    ("mixed slice orientations", lambda: series()[:-1] + series(affine=oblique(degrees=(10, -6, 12)))[-1:]),
    ("mixed slice sizes", lambda: series()[:-1] + series(PixelSpacing=[1, 1])[-1:]),
    ("shifted", lambda: series()[:6] + series(affine=moved((3, 0, 0)))[6:]),
    ("gantry tilt: its slices are stacked 3 degrees", lambda: series(affine=sheared(3))),
    ("perpendicular", lambda: series(ImageOrientationPatient=[1, 0, 0, 1, 0, 0])),
    ("lack a position", lambda: series(ImagePositionPatient=None)),
    ("colour", lambda: series(PhotometricInterpretation="PALETTE COLOR")),
    ("2D slice", lambda: series(1)),
]


@pytest.mark.parametrize("multi_frame", [False, True])
@pytest.mark.parametrize(("cause", "make"), BROKEN)
def test_what_is_not_one_regular_volume_is_refused_by_name(tmp_path, cause, make, multi_frame):
    message = refusal(read_scan, write_dicom(tmp_path, [enhanced(make())] if multi_frame else make()))
    assert cause in message.removeprefix(str(tmp_path)) and "\n" not in message


@pytest.mark.parametrize(("decimals", "atol"), [(1, 0.03), (2, 0.003)])
def test_rounded_positions_give_a_square_grid_with_their_spacing(tmp_path, decimals, atol):
    affine = oblique(spacing=(0.5, 0.6, 0.65))
    slices = series(40, affine, SpacingBetweenSlices=2)
    for one in slices:
        one.ImagePositionPatient = np.round(one.ImagePositionPatient, decimals).tolist()
        one.ImageOrientationPatient = np.round(one.ImageOrientationPatient, decimals + 2).tolist()
    scan = read_scan(write_dicom(tmp_path, slices))
    assert_same_in_patient(scan, volume((7, 6, 40)), affine, atol)
    products = scan.affine[:3, :3].T @ scan.affine[:3, :3]
    np.testing.assert_allclose(products, np.diag(products.diagonal()), atol=1e-9)


def test_a_slight_shear_is_kept(tmp_path):
    scan = read_scan(write_dicom(tmp_path, series(60, sheared(0.4))))
    assert_same_in_patient(scan, volume((7, 6, 60)), sheared(0.4), 1e-5)
