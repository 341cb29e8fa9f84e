"""Labels that come as named segments, and masks of artery values."""

import gzip

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.sr.codedict import codes

from angiolift.artery_values import ARTERIES
from angiolift.io import MASK_SUFFIXES, read_label, read_scan, save_colour_table, save_mask
from tests.io.builders import LPS, dicom_slices, oblique, refusal, tube, volume, write_dicom

VESSEL = tube() & (np.arange(16) != 8)
SAC = np.zeros_like(VESSEL)
SAC[10:15, 8:12, 9:12] = True
NAMED = (tube() * np.array([*ARTERIES])[np.indices(VESSEL.shape).sum(axis=0) % len(ARTERIES)]).astype(
    np.uint8
)
IDENTITY = ["PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"]


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """Its stated thickness is not its spacing."""
    tags = dict.fromkeys([*IDENTITY, "StudyID", "StudyDate", "StudyTime"])
    return write_dicom(tmp_path_factory.mktemp("series"), dicom_slices(volume(VESSEL.shape), **tags))


@pytest.fixture(scope="module")
def scan(series):
    return read_scan(series)


def slicer_file(path, layers, segments, start=(0, 0, 0), **fields):
    """A .seg.nrrd. Each segment is its name, layer and value; old files state neither of the last two."""
    affine = LPS @ oblique()
    vectors = [f"({','.join(map(str, v))})" for v in (*affine.T[:3, :3], (affine @ (*start, 1))[:3])]
    is_4d = len(layers) > 1
    lines = [
        *("NRRD0004", "type: unsigned char", f"dimension: {3 + is_4d}", "space: left-posterior-superior"),
        f"sizes: {f'{len(layers)} ' * is_4d}{' '.join(map(str, layers[0].shape))}",
        f"space directions: {'none ' * is_4d}{' '.join(vectors[:3])}",
        *(f"kinds: {'list ' * is_4d}domain domain domain", "encoding: gzip", f"space origin: {vectors[3]}"),
        *(f"{key}:={value}" for key, value in fields.items()),
    ]
    for index, segment in enumerate(segments):
        own = zip(("ID", "Name", "Layer", "LabelValue"), (index, *segment), strict=False)
        lines += [f"Segment{index}_{key}:={value}" for key, value in own]
    data = np.array(layers, np.uint8).tobytes(order="F")
    path.write_bytes("\n".join([*lines, "", ""]).encode() + gzip.compress(data))
    return path


def assert_vessel_and_sac(label):
    np.testing.assert_array_equal(label.vessels(), VESSEL | SAC)
    np.testing.assert_array_equal(label.vessels([1]), VESSEL)
    np.testing.assert_array_equal(label.vessels([2]), SAC)
    assert label.names == {1: "vessel", 2: "sac"}


@pytest.mark.parametrize("segments", [[("vessel", 0, 1), ("sac", 1, 1)], [("vessel",), ("sac",)]])
def test_slicers_overlapping_layers_are_read_cropped(tmp_path, scan, segments):
    layers = [one[5:17, 4:14, 3:13] for one in (VESSEL, SAC)]
    path = slicer_file(tmp_path / "label.seg.nrrd", layers, segments, (5, 4, 3))
    assert_vessel_and_sac(read_label(path, scan))
    assert "a mask, not a scan" in refusal(read_scan, path)


def test_slicers_crop_is_undone_without_the_scan(tmp_path):
    grid = ";".join(map(str, [*oblique().ravel(), 0, 23, 0, 19, 0, 15]))
    parameters = f"Decimation factor|0.0|Less&Reference image geometry|{grid};|Image geometry&"
    path = tmp_path / "label.seg.nrrd"
    slicer_file(
        path, [3 * VESSEL[5:, 4:, 3:]], [("a", 0, 3)], (5, 4, 3), Segmentation_ConversionParameters=parameters
    )
    np.testing.assert_array_equal(read_label(path).voxels, 3 * VESSEL)


def test_slicers_empty_label_lies_on_any_grid(tmp_path, scan):
    path = slicer_file(tmp_path / "label.seg.nrrd", [np.zeros((1, 1, 1))], [("a", 0, 1)], (99.5, 0, 0))
    np.testing.assert_array_equal(read_label(path, scan).voxels, np.zeros(scan.shape))


def test_arteries_that_an_editor_numbered_anew_get_their_values_back(tmp_path, scan):
    numbered = tube() * (np.arange(16) // 6 + 1)
    segments = [("Left middle cerebral artery", 0, 1), ("r-ica", 0, 2), ("Segment_3", 0, 3)]
    label = read_label(slicer_file(tmp_path / "label.seg.nrrd", [numbered], segments), scan)
    np.testing.assert_array_equal(label.voxels, np.array([0, 7, 4, 99])[numbered])
    assert "Segment_3" in label.notes[0]


def foreign_seg(series, path, pixels, kind, names=("vessel", "sac")):
    """As highdicom writes it: without empty frames."""
    segments = [
        highdicom.seg.SegmentDescription(number, name, codes.SCT.Tissue, codes.SCT.Artery, "MANUAL")
        for number, name in enumerate(names, 1)
    ]
    sources = [pydicom.dcmread(file) for file in sorted(series.iterdir())]
    highdicom.seg.Segmentation(sources, pixels, kind, segments, "1.8", 2, "1.9", 1, *"abcd").save_as(path)
    return path


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL"])
def test_a_seg_of_overlapping_segments_without_empty_frames_is_read(tmp_path, series, scan, kind):
    pixels = np.stack([VESSEL.T, SAC.T], axis=-1)
    pixels = pixels * 0.6 + 0.2 * tube().T[..., None] if kind == "FRACTIONAL" else pixels
    path = foreign_seg(series, tmp_path / "label.dcm", pixels, kind)
    assert_vessel_and_sac(read_label(path, scan))
    assert_vessel_and_sac(read_label(read_label(path), scan))
    assert_vessel_and_sac(read_label(tmp_path, scan))


def test_a_label_map_seg_is_read(tmp_path, series, scan):
    values = np.where(SAC, 2, VESSEL).astype(np.uint8)
    label = read_label(foreign_seg(series, tmp_path / "label.dcm", values.T, "LABELMAP"), scan)
    np.testing.assert_array_equal(label.voxels, values)


@pytest.mark.parametrize("slices", [[5], [4, 12], [3, 5, 11]])
def test_a_few_far_frames_are_not_stretched(tmp_path, series, scan, slices):
    marked = tube() & np.isin(np.arange(16), slices)
    path = foreign_seg(series, tmp_path / "label.dcm", marked.T, "BINARY", ["vessel"])
    seg = pydicom.dcmread(path)
    seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SpacingBetweenSlices = 3
    seg.save_as(path)
    np.testing.assert_array_equal(read_label(path, scan).voxels, marked)


@pytest.mark.parametrize("suffix", MASK_SUFFIXES)
@pytest.mark.parametrize("named", [NAMED, tube() * np.uint8(100), np.minimum(NAMED, 3)])
def test_artery_values_read_back_from_every_format(tmp_path, scan, suffix, named):
    save_mask(scan.on_grid(named), path := tmp_path / f"arteries{suffix}", scan=scan)
    for label in read_label(path), read_label(path, scan):
        np.testing.assert_array_equal(label.voxels, named, strict=True)
        np.testing.assert_allclose(label.affine, scan.affine, atol=1e-4)


def test_slicer_is_told_each_arterys_name_and_colour(tmp_path, scan):
    save_mask(scan.on_grid(NAMED), tmp_path / "arteries.nrrd", scan=scan)
    save_colour_table(tmp_path / "arteries.ctbl")
    table = {
        int(row[0]): row[1:]
        for row in map(str.split, (tmp_path / "arteries.ctbl").read_text().splitlines()[1:])
    }
    field = sitk.ReadImage(tmp_path / "arteries.nrrd").GetMetaData
    for index, (value, artery) in enumerate(ARTERIES.items()):
        assert (field(f"Segment{index}_LabelValue"), field(f"Segment{index}_Name")) == (
            str(value),
            artery.title,
        )
        assert (
            tuple(round(255 * float(part)) for part in field(f"Segment{index}_Color").split())
            == artery.colour
        )
        assert table[value] == [artery.title.replace(" ", "_"), *map(str, artery.colour), "255"]


def test_each_artery_is_a_coded_segment(tmp_path, scan):
    save_mask(scan.on_grid(NAMED), tmp_path / "arteries.dcm", scan=scan)
    seg = highdicom.seg.segread(tmp_path / "arteries.dcm")
    uids = [source.uid for source in scan.stack.slices]
    numbers = seg.get_pixels_by_source_instance(uids, combine_segments=True)
    np.testing.assert_array_equal(np.array([0, *ARTERIES])[numbers].T, NAMED)
    for number, artery in enumerate(ARTERIES.values(), 1):
        segment = seg.get_segment_description(number)
        kind = segment.SegmentedPropertyTypeCodeSequence[0]
        words = {"other": "cerebral artery", "not cerebral": "blood vessel"}.get(artery.kind, artery.words)
        assert kind.CodeValue == getattr(codes.SCT, words.title().replace(" ", "")).value
        sides = [side.CodeValue for side in kind.get("SegmentedPropertyTypeModifierCodeSequence", [])]
        assert sides == ([getattr(codes.SCT, artery.side.title()).value] if artery.side else [])
        assert segment.segment_label == artery.title
