"""In every format, a marked voxel stays at its place in the patient."""

import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from angiolift.io import (
    MASK_SUFFIXES,
    read_label,
    read_scan,
    save_mask,
)
from tests.io.builders import LPS, dicom_slices, enhanced, oblique, write_dicom, write_itk, write_nifti
from tests.io.dicom.seg_reader import marked_points

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None, phases=[Phase.generate])


def triples(element):
    return st.tuples(element, element, element)


axis_orders = st.builds(
    np.column_stack, st.tuples(st.permutations(range(3)), triples(st.sampled_from([1, -1])))
)


@st.composite
def marked_scans(draw):
    """An array with one bright voxel, its affine, and that voxel's RAS position."""
    shape = draw(triples(st.integers(3, 9)))
    index = tuple(draw(st.integers(0, side - 1)) for side in shape)
    array = np.zeros(shape, np.int16)
    array[index] = 100
    affine = oblique(*(draw(triples(st.floats(*span))) for span in [(0.2, 4), (-45, 45), (-300, 300)]))
    order = draw(axis_orders)
    affine[:3, :3] = affine[:3, order[:, 0]] * order[:, 1]
    return array, affine, nibabel.affines.apply_affine(affine, index)


def position_of_mark(image):
    (index,) = np.argwhere(image.voxels)
    return nibabel.affines.apply_affine(image.affine, index)


def write(form, folder, array, affine):
    if form == "classic":
        return write_dicom(folder / "scan", dicom_slices(array, affine))
    if form == "enhanced":
        return write_dicom(folder / "scan", [enhanced(dicom_slices(array, affine))])
    writer = write_nifti if form in (".nii", ".nii.gz", ".hdr") else write_itk
    return writer(folder / f"scan{form}", array, affine)


@pytest.mark.parametrize(
    "form", [".nii", ".nii.gz", ".hdr", ".nrrd", ".nhdr", ".mha", ".mhd", "classic", "enhanced"]
)
@quick
@given(marked_scans())
def test_a_marked_voxel_is_read_at_its_place(form, marked):
    array, affine, position = marked
    with tempfile.TemporaryDirectory() as folder:
        scan = read_scan(write(form, Path(folder), array, affine))
    np.testing.assert_allclose(position_of_mark(scan), position, atol=1e-3)


@pytest.mark.parametrize("suffix", MASK_SUFFIXES)
@quick
@given(marked_scans(), st.sampled_from(["classic", "enhanced"]))
def test_a_marked_voxel_is_written_at_its_place(suffix, marked, form):
    array, affine, position = marked
    with tempfile.TemporaryDirectory() as folder:
        scan = read_scan(write(form, Path(folder), array, affine))
        save_mask(scan.on_grid(scan.voxels > 0), path := Path(folder, f"mask{suffix}"), scan=scan)
        if suffix == ".dcm":
            (found,) = marked_points(path)
        else:
            other = sitk.ReadImage(str(path))
            (index,) = np.argwhere(sitk.GetArrayFromImage(other).T)
            found = LPS[:3, :3] @ other.TransformIndexToPhysicalPoint(index.tolist())
        np.testing.assert_allclose(found, position, atol=1e-3)
        np.testing.assert_allclose(position_of_mark(read_label(path)), position, atol=1e-3)


@settings(quick, max_examples=100)
@given(marked_scans(), axis_orders)
def test_a_label_in_any_axis_order_is_aligned(marked, order):
    scan = nibabel.Nifti1Image(*marked[:2])
    np.testing.assert_array_equal(read_label(scan.as_reoriented(order), read_scan(scan)).voxels, marked[0])
