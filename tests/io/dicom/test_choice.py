"""Which series of a study is the angiogram, and which scans a folder of studies holds."""

import shutil

import pytest

from angiolift.io import list_scans, read_scan
from tests.io.builders import assert_same_in_patient, dicom_slices, oblique, refusal, volume, write_dicom

GRADIENT_ECHO = {"ScanningSequence": "GR", "MRAcquisitionType": "3D"}


def timed(repetition, echo, flip, **tags):
    return {**GRADIENT_ECHO, "RepetitionTime": repetition, "EchoTime": echo, "FlipAngle": flip, **tags}


def named(name, *kind, **tags):
    return {"SeriesDescription": name, **({"ImageType": list(kind)} if kind else {}), **tags}


OTHERS = [
    named("t1_mprage_sag", **timed(2300, 3, 9, ScanningSequence=["GR", "IR"])),
    named("Ax FLAIR", ScanningSequence=["SE", "IR"]),
    named("SWI_Images", AngioFlag="Y", **timed(27, 20, 15)),
    named("series", **timed(7, 2.5, 10, ContrastBolusAgent="gadobutrol")),
    named("BRAIN MRA", ScanningSequence="SE"),
    named("MRV 3D PCA"),
    named("TOF_MIP_COR", "DERIVED", "SECONDARY"),
    named("TOF", "DERIVED", "SECONDARY", "MPR", AngioFlag="Y"),
    named("TOF cor RFMT"),
    named("TOF_3D_ND", AngioFlag="Y"),
    named("PC angio", "ORIGINAL", "PRIMARY", "P"),
]
ANGIOGRAMS = {
    "Siemens": named("TOF_3D_multi-slab", AngioFlag="Y"),
    "Philips": named("s3DI_MC_HR"),
    "GE": named("Ax 3D COW fs"),
    "flag": named("", AngioFlag="Y"),
    "sequence": named("", SequenceName="*fl3d1r_t70"),
    "enhanced": named("", AcquisitionContrast="TOF"),
    "timing": named("anonymised", **timed(23, 3.5, 18)),
    "contrast": named("", **timed(3.5, 1.2, 30, ContrastBolusAgent="gadobutrol")),
    "T1 in its name": named("T1_FFE_3DTOF"),
    "all marked derived": named("mra head", "DERIVED", "SECONDARY"),
}


def write_study(folder, series, **shared):
    """Each series in a folder of its own, numbered from 1, and with its number as its seed."""
    for number, tags in enumerate(series, 1):
        tags = {"SeriesNumber": number, **shared, **tags}
        slices = dicom_slices(volume(seed=number), tags.pop("affine", None), **tags)
        write_dicom(folder / f"S{number}", slices)
    return folder


@pytest.fixture(scope="module")
def without_angiogram(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"), OTHERS)


@pytest.mark.parametrize("kind", ANGIOGRAMS)
def test_the_angiogram_is_chosen_by_its_tags(tmp_path, without_angiogram, kind):
    shutil.copytree(without_angiogram, tmp_path / "study")
    write_dicom(tmp_path / "study/new", dicom_slices(volume(seed=99), SeriesNumber=20, **ANGIOGRAMS[kind]))
    (listed,) = list_scans(tmp_path).scans
    assert (listed.path, listed.part) == (tmp_path / "study", "")
    for scan in read_scan(tmp_path), listed.read():
        assert_same_in_patient(scan, volume(seed=99))
        assert scan.series == f"20: {ANGIOGRAMS[kind]['SeriesDescription'] or 'unnamed'}"
        assert scan.notes[0].startswith("of 12 series, read")


@pytest.mark.parametrize(
    "lesser",
    [
        named("2D TOF neck", MRAcquisitionType="2D"),
        named("TOF", affine=oblique(spacing=(0.5, 0.5, 5))),
        named("angio_fl3d_pre"),
        named("TOF", "DERIVED", "SECONDARY"),
    ],
)
def test_a_lesser_angiogram_is_taken_only_for_want_of_a_better(tmp_path, lesser):
    assert read_scan(write_study(tmp_path / "a", [lesser, named("TOF head")])).series == "2: TOF head"
    assert read_scan(write_study(tmp_path / "b", [lesser, named("T2")])).series.startswith("1: ")


def test_a_study_with_no_angiogram_is_refused_with_its_list(tmp_path):
    write_study(tmp_path, OTHERS[:3])
    message = refusal(read_scan, tmp_path)
    assert "none a clear angiogram" in message and '\n  2: "Ax FLAIR" (MR, 5 images of 7×6)\n' in message
    assert refusal(list_scans(tmp_path).scans[0].read) == message


def test_two_angiograms_are_asked_about_or_each_taken(tmp_path):
    write_study(tmp_path, [named("T2"), named("TOF head"), named("TOF neck"), named("TOF neck MPR")])
    assert "holds 2 angiograms" in refusal(read_scan, tmp_path)
    found = [(scan.path, scan.part, scan.read().series) for scan in list_scans(tmp_path).scans]
    assert found == [(tmp_path, "series-2", "2: TOF head"), (tmp_path, "series-3", "3: TOF neck")]
    for wanted, seed in ("NECK", 3), ("tof neck mpr", 4), ("t2", 1), ("2", 2), (4, 4):
        assert_same_in_patient(read_scan(tmp_path, wanted), volume(seed=seed))
        assert_same_in_patient(list_scans(tmp_path, wanted).scans[0].read(), volume(seed=seed))
    assert '2 series with "tof"' in refusal(read_scan, tmp_path, "tof")
    assert 'no series with "knee"' in refusal(read_scan, tmp_path, "knee")


@pytest.mark.parametrize("zipped", [False, True])
def test_studies_and_patients_are_told_apart_without_their_details(tmp_path, zipped):
    people = [
        ("SECRET^A", "20200301", "1.1"),
        ("SECRET^A", "20190301", "1.2"),
        ("SECRET^B", "20210301", "1.3"),
    ]
    for folder, (name, date, uid) in zip("abc", people, strict=True):
        tags = {"PatientName": name, "StudyDate": date, "StudyInstanceUID": uid}
        write_study(tmp_path / "all" / folder, [named("T2"), named("TOF")], **tags)
    source = shutil.make_archive(tmp_path / "all", "zip", tmp_path / "all") if zipped else tmp_path / "all"
    first, *lines = refusal(read_scan, source).splitlines()
    assert "2 patients" in first and "SECRET" not in str(lines) and "0301" not in str(lines)
    assert sorted(line.partition("7×6)")[2] for line in lines if "TOF" in line) == [
        ", angiogram; study 1 of patient 1, in b",
        ", angiogram; study 2 of patient 1, in a",
        ", angiogram; study 3 of patient 2, in c",
    ]
    scans = list_scans(source).scans
    names = [f"study-{number}_series-2" for number in (1, 2, 3)] if zipped else ["a", "b", "c"]
    assert [scan.part or scan.path.name for scan in scans] == names
    assert {scan.read().stack.header.StudyInstanceUID for scan in scans} == {"1.1", "1.2", "1.3"}


def test_two_patients_under_one_series_uid_are_never_stacked(tmp_path):
    slices = dicom_slices(volume((7, 6, 10)))
    for index, one in enumerate(slices):
        one.PatientID = str(index // 5)
    assert "2 patients" in refusal(read_scan, write_dicom(tmp_path, slices))
    assert [scan.read().shape for scan in list_scans(tmp_path).scans] == [(7, 6, 5)] * 2


def test_a_damaged_file_fails_only_the_series_beside_it(tmp_path):
    write_study(tmp_path, [named("T2"), named("TOF")])
    for folder in "S1", "S2":
        cut = tmp_path / folder / "IM004.dcm"
        assert read_scan(tmp_path).shape == list_scans(tmp_path).scans[0].read().shape == (7, 6, 5)
        cut.write_bytes(cut.read_bytes()[:400])
    assert refusal(read_scan, tmp_path) == refusal(list_scans(tmp_path).scans[0].read)


def test_a_series_that_changes_after_the_listing_is_read_as_it_is_now(tmp_path):
    (listed,) = list_scans(write_dicom(tmp_path)).scans
    write_dicom(tmp_path, dicom_slices(volume((9, 8, 5))))
    assert_same_in_patient(listed.read(), volume((9, 8, 5)))
    write_dicom(tmp_path, dicom_slices()[:4])
    assert "changed since" in refusal(listed.read)
