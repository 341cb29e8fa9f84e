"""Series as archives and anonymisers leave them."""

import shutil

import numpy as np
import pytest
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, generate_uid

from angiolift.io import list_scans, read_label, read_scan, save_mask
from tests.io.builders import assert_same_in_patient, dicom_slices, enhanced, oblique, volume, write_dicom

UIDS = ["SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID"]


def dropped(*keywords):
    return lambda image: [image.pop(keyword, None) for keyword in keywords]


def redrawn(*keywords):
    return lambda image: image.update({keyword: generate_uid() for keyword in keywords})


ANONYMISERS = {
    "none": dropped(),
    "all dropped": dropped(*UIDS, "PatientID", "InstanceNumber"),
    "all emptied": lambda image: image.update(dict.fromkeys([*UIDS, "PatientID", "SeriesNumber"])),
    "all alike": lambda image: image.update(dict.fromkeys(UIDS, "1.2")),
    "images redrawn": redrawn("SOPInstanceUID"),
    "series redrawn": redrawn("SeriesInstanceUID"),
    "all redrawn": redrawn(*UIDS, "PatientID"),
}


def write_as_is(path, image):
    image.file_meta, image.preamble = FileMetaDataset(), bytes(128)
    image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    path.parent.mkdir(exist_ok=True)
    image.save_as(path)


@pytest.mark.parametrize("anonymiser", ANONYMISERS)
def test_an_anonymised_study_with_files_sent_twice_gives_its_angiogram(tmp_path, anonymiser):
    tof = dicom_slices(SeriesNumber=5, PatientID="7")
    other = dicom_slices(volume(seed=1), SeriesNumber=2, SeriesDescription="T2", PatientID="7")
    for name, image in [*enumerate(other + tof), ("7(1)", tof[2]), ("9(1)", tof[4])]:
        ANONYMISERS[anonymiser](image)
        write_as_is(tmp_path / "study" / f"{name}.dcm", image)
    (listed,) = list_scans(tmp_path).scans
    for scan in read_scan(tmp_path), read_scan(tmp_path / "study/6.dcm"), listed.read():
        assert_same_in_patient(scan)
    save_mask(scan.on_grid(scan.voxels > 500), tmp_path / "mask.dcm", scan=scan)
    np.testing.assert_array_equal(read_label(tmp_path / "mask.dcm", scan).voxels, volume() > 500)


@pytest.mark.parametrize("anonymiser", ["all dropped", "all emptied", "all alike", "all redrawn"])
def test_anonymised_patients_in_their_own_folders_stay_apart(tmp_path, anonymiser):
    places = oblique(), oblique(origin=(oblique() @ (0, 0, 5, 1))[:3])
    for seed, affine in enumerate(places):
        for index, image in enumerate(dicom_slices(volume(seed=seed), affine)):
            ANONYMISERS[anonymiser](image)
            write_as_is(tmp_path / str(seed) / str(index), image)
    for seed, (listed, affine) in enumerate(zip(list_scans(tmp_path).scans, places, strict=True)):
        assert_same_in_patient(listed.read(), volume(seed=seed), affine)


@pytest.mark.parametrize("multi_frame", [False, True])
def test_a_series_sent_twice_is_read_once(tmp_path, multi_frame):
    write_dicom(tmp_path, [enhanced(dicom_slices())] if multi_frame else None)
    for file in list(tmp_path.iterdir()):
        shutil.copy(file, file.with_stem(f"{file.stem}(1)"))
    assert_same_in_patient(read_scan(tmp_path))


@pytest.mark.parametrize("multi_frame", [False, True])
@pytest.mark.parametrize(
    ("wanted", "others"),
    [("M", ["P"]), ("M_FFE", ["PHASE MAP", "R", "I"]), ("MAGNITUDE", ["PHASE"]), ("M_PCA", ["M_FFE", "P"])],
)
def test_the_magnitude_is_read_from_among_phase_images(tmp_path, wanted, others, multi_frame):
    slices = []
    for seed, kind in reversed(list(enumerate([wanted, *others]))):
        slices += dicom_slices(
            volume(seed=seed), SeriesInstanceUID="1.7", ImageType=["ORIGINAL", "PRIMARY", kind]
        )
    assert_same_in_patient(read_scan(write_dicom(tmp_path, [enhanced(slices)] if multi_frame else slices)))


def test_phase_images_that_only_ges_own_tag_marks_are_left_out(tmp_path):
    slices = []
    for component in 1, 0:
        for image in dicom_slices(
            volume(seed=component), SeriesInstanceUID="1.7", Manufacturer="GE MEDICAL SYSTEMS"
        ):
            image.private_block(0x0043, "GEMS_PARM_01", create=True).add_new(0x2F, "SS", component)
            slices.append(image)
    assert_same_in_patient(read_scan(write_dicom(tmp_path, slices)))


def test_unused_bits_are_no_part_of_a_value(tmp_path):
    for signed, values in (0, volume()), (1, volume() - 500):
        slices = dicom_slices(values & 0x0FFF | 0x4000, BitsStored=12, HighBit=11, PixelRepresentation=signed)
        assert_same_in_patient(read_scan(write_dicom(tmp_path / str(signed), slices)), values)


@pytest.mark.parametrize("count", [2, 5])
def test_files_sent_again_into_another_folder_make_no_second_scan(tmp_path, count):
    write_dicom(tmp_path / "study/t2", dicom_slices(volume(seed=1), SeriesDescription="T2"))
    write_dicom(tmp_path / "study/tof", slices := dicom_slices())
    write_dicom(tmp_path / "study/again", slices[:count])
    (listed,) = list_scans(tmp_path).scans
    assert listed.path == tmp_path / "study"
    assert_same_in_patient(listed.read())


def test_a_series_without_its_uid_is_joined_across_folders(tmp_path):
    for index, image in enumerate(dicom_slices(volume((7, 6, 10)), SeriesNumber=5, SeriesInstanceUID=None)):
        write_as_is(tmp_path / str(index // 5) / str(index), image)
    (listed,) = list_scans(tmp_path).scans
    assert_same_in_patient(listed.read(), volume((7, 6, 10)))
