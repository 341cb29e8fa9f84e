import pytest
from pydicom import uid

from angiolift.io import (
    read_scan,
)
from tests.io.builders import (
    assert_same_in_patient,
    dicom_slices,
    enhanced,
    item,
    oblique,
    refusal,
    volume,
    write_dicom,
)


def views(angles, count, **tags):
    """One series with `count` slices at each angle."""
    stacks = [
        dicom_slices(volume((8, 8, count)), oblique(degrees=a), SeriesInstanceUID="1.7", **tags)
        for a in angles
    ]
    return [one for stack in stacks for one in stack]


def without_positions(slices):
    for one in slices:
        del one.ImagePositionPatient
    return slices


OTHER_SERIES = {
    "marked localiser": lambda: dicom_slices(ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
    "named localiser": lambda: dicom_slices(SeriesDescription="AAHead_Scout"),
    "three planes": lambda: views([(0, 0, 0), (90, 0, 0), (0, 90, 0)], 5),
    "marked MIP": lambda: dicom_slices(ImageType=["DERIVED", "SECONDARY", "PROJECTION IMAGE"]),
    "named MIP": lambda: dicom_slices(ImageType=["DERIVED", "PRIMARY"], SeriesDescription="tof_MIP_SAG"),
    "rotating MIP": lambda: views([(90, 0, angle) for angle in range(0, 180, 10)], 1),
    "one image": lambda: views([(0, 0, 0)], 1),
    "screen captures": lambda: without_positions(dicom_slices()),
    "report": lambda: [
        item(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID="1.8", SeriesInstanceUID="1.7")
    ],
}


@pytest.mark.parametrize("kind", OTHER_SERIES)
def test_the_one_volume_of_a_study_is_read_and_named(tmp_path, kind):
    write_dicom(tmp_path, dicom_slices(volume(seed=1), SeriesDescription="Willis"))
    scan = read_scan(write_dicom(tmp_path, OTHER_SERIES[kind](), "other{}"))
    assert_same_in_patient(scan, volume(seed=1))
    assert scan.notes == ['of 2 series, read "Willis" (MR, 5 images of 7×6)']


@pytest.mark.parametrize("multi_frame", [False, True])
def test_a_mip_filed_among_the_slices_is_left_out(tmp_path, multi_frame):
    slices = dicom_slices(SeriesInstanceUID="1.7")
    slices += dicom_slices(
        volume(seed=1), SeriesInstanceUID="1.7", ImageType=["ORIGINAL", "PROJECTION IMAGE"]
    )[:1]
    assert_same_in_patient(read_scan(write_dicom(tmp_path, [enhanced(slices)] if multi_frame else slices)))


def test_several_volumes_are_listed_and_one_is_picked(tmp_path):
    write_dicom(tmp_path, dicom_slices(volume(seed=1), SeriesNumber=12, SeriesDescription="neck"), "a{}")
    write_dicom(tmp_path, dicom_slices(volume(seed=2), SeriesNumber=4, SeriesDescription="head\n\x1b"), "b{}")
    assert refusal(read_scan, tmp_path).splitlines()[1:] == [
        '  1: "head  " (MR, 5 images of 7×6)',
        '  2: "neck" (MR, 5 images of 7×6)',
    ]
    assert_same_in_patient(read_scan(tmp_path, series=1), volume(seed=2))
    assert_same_in_patient(read_scan(tmp_path, series=2), volume(seed=1))
    assert_same_in_patient(read_scan(tmp_path / "a3"), volume(seed=1))
    for number in 0, -1, 3:
        assert f"no series {number}" in refusal(read_scan, tmp_path, series=number)


def test_another_volume_does_not_stand_in_for_a_broken_one(tmp_path):
    (write_dicom(tmp_path, dicom_slices(SeriesNumber=1)) / "IM002.dcm").unlink()
    write_dicom(tmp_path, dicom_slices(SeriesNumber=2, SeriesDescription="T1"), "t1-{}")
    assert "missing slices" in refusal(read_scan, tmp_path)
    assert "missing slices" in refusal(read_scan, tmp_path, series=1)


def test_a_stack_of_mips_alone_is_read_with_a_note(tmp_path):
    assert "looks like" in read_scan(write_dicom(tmp_path, OTHER_SERIES["marked MIP"]())).notes[0]
