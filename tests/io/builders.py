"""Small scans in every format, written without the code under test."""

import nibabel
import numpy as np
import pytest
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import EnhancedMRImageStorage, ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy.spatial.transform import Rotation

from angiolift.errors import InputError
from angiolift.io import Volume

LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
STUDY = "1.2.3"


def volume(shape=(7, 6, 5), seed=0):
    return np.random.default_rng(seed).integers(1, 1000, shape).astype(np.int16)


def tube(shape=(24, 20, 16)):
    """A slanting vessel, clear of the border."""
    x, y, z = np.indices(shape)
    return (np.hypot(x - 8 - z / 3, y - 7 - z / 4) < 3) & (z > 2) & (z < shape[2] - 3)


def oblique(spacing=(0.5, 0.6, 0.8), degrees=(9, -6, 12), origin=(-20.5, 31.25, 7)):
    rotation = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    return nibabel.affines.from_matvec(rotation * spacing, origin)


def write_nifti(path, array=None, affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    array = volume() if array is None else array
    nibabel.save(nibabel.Nifti1Image(array, oblique() if affine is None else affine, dtype=array.dtype), path)
    return path


def write_itk(path, array=None, affine=None, compress=False):
    import SimpleITK as sitk

    affine = LPS @ (oblique() if affine is None else affine)
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    image = sitk.GetImageFromArray((volume() if array is None else array).T)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    sitk.WriteImage(image, str(path), compress)
    return path


def dicom_slices(array=None, affine=None, **tags):
    """A classic MR series; the array's axes are column, row and slice."""
    array = volume() if array is None else array
    affine = LPS @ (oblique() if affine is None else affine)
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    shared = {
        "SOPClassUID": MRImageStorage,
        "Modality": "MR",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "StudyInstanceUID": STUDY,
        "SeriesInstanceUID": generate_uid(),
        "FrameOfReferenceUID": "1.2.4",
        "SeriesDescription": "TOF",
        "ImageOrientationPatient": (affine[:3, :2] / spacing[:2]).T.ravel().round(8).tolist(),
        "PixelSpacing": spacing[1::-1].round(8).tolist(),
        "SliceThickness": 3,
        "Columns": array.shape[0],
        "Rows": array.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
    }
    slices = []
    for index in range(array.shape[2]):
        own = {
            "SOPInstanceUID": generate_uid(),
            "InstanceNumber": index + 1,
            "ImagePositionPatient": (affine @ (0, 0, index, 1))[:3].round(6).tolist(),
            "PixelData": array[:, :, index].T.astype("<i2").tobytes(),
        }
        slices.append(item(**shared | own | tags))
    return slices


def enhanced(slices):
    """Classic slices as one multi-frame file, with every group given for each frame."""
    groups = {
        "PlanePositionSequence": ["ImagePositionPatient"],
        "PlaneOrientationSequence": ["ImageOrientationPatient"],
        "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness"],
        "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
    }
    moved = {keyword for keywords in groups.values() for keyword in keywords}
    whole = item(**{tag.keyword: tag.value for tag in slices[0] if tag.keyword not in moved})
    whole.SOPClassUID = EnhancedMRImageStorage
    whole.NumberOfFrames = len(slices)
    whole.PixelData = b"".join(one.PixelData for one in slices)
    whole.PerFrameFunctionalGroupsSequence = [
        item(
            MRImageFrameTypeSequence=[item(FrameType=one.ImageType)],
            **{name: [item(**{k: one.get(k) for k in keys if k in one})] for name, keys in groups.items()},
        )
        for one in slices
    ]
    return whole


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def write_dicom(folder, slices=None, name="IM{:03}.dcm", syntax=ExplicitVRLittleEndian):
    for index, one in enumerate(dicom_slices() if slices is None else slices):
        path = folder / name.format(index)
        path.parent.mkdir(parents=True, exist_ok=True)
        if not hasattr(one, "file_meta"):
            one.file_meta = FileMetaDataset()
            one.file_meta.TransferSyntaxUID = syntax
        one.save_as(path, enforce_file_format=True)
    return folder


def assert_same_in_patient(scan, array=None, affine=None, atol=1e-3):
    image = scan.on_grid(scan.voxels) if isinstance(scan, Volume) else scan
    expected = nibabel.Nifti1Image(
        volume() if array is None else array, oblique() if affine is None else affine
    )
    found, expected = nibabel.as_closest_canonical(image), nibabel.as_closest_canonical(expected)
    np.testing.assert_allclose(np.asarray(found.dataobj), np.asarray(expected.dataobj), rtol=1e-6)
    np.testing.assert_allclose(found.affine, expected.affine, atol=atol)


def refusal(function, *args, **kwargs):
    """The message of the InputError that the call must raise."""
    with pytest.raises(InputError) as raised:
        function(*args, **kwargs)
    return str(raised.value)
