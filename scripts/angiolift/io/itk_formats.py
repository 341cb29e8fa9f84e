"""NRRD and MetaImage, decoded by SimpleITK. Import this module only for such a file."""

import math
import shutil
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from nibabel.nifti1 import Nifti1Image

from angiolift.io import checks
from angiolift.io.image import LPS_TO_RAS, affine_mm, from_affine, voxels
from angiolift.io.names import image_suffix


def read_itk(path: Path) -> Nifti1Image:
    is_nrrd = image_suffix(path) in (".nrrd", ".nhdr")
    with checks.decoding(path, "a NRRD image" if is_nrrd else "a MetaImage"):
        reader = sitk.ImageFileReader()
        reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        shape = checks.volume_shape(reader.GetSize(), path)
        dtype = sitk.GetArrayViewFromImage(one := sitk.Image([1, 1], reader.GetPixelID())).dtype
        checks.check_grey(dtype, path, reader.GetNumberOfComponents())
        affine = _affine(reader)
        checks.check_affine(affine, path)
        array = sitk.GetArrayFromImage(reader.Execute()).reshape(shape[::-1]).T
    return from_affine(array, affine)


def write_itk(image: Nifti1Image, path: Path) -> None:
    affine = LPS_TO_RAS @ affine_mm(image)
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    volume = sitk.GetImageFromArray(voxels(image).T)
    volume.SetSpacing(spacing.tolist())
    volume.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
    volume.SetOrigin(affine[:3, 3].tolist())
    # ITK picks the format by a lower-case suffix.
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, f"mask{image_suffix(path)}")
        sitk.WriteImage(volume, str(plain), useCompression=True, compressionLevel=1)
        shutil.copyfile(plain, path)


def _affine(reader: sitk.ImageFileReader) -> np.ndarray:
    axes = np.reshape(reader.GetDirection(), (reader.GetDimension(), -1)) * reader.GetSpacing()
    affine = np.eye(4)
    affine[:3, :3] = axes[:3, :3]
    affine[:3, 3] = reader.GetOrigin()[:3]
    return LPS_TO_RAS @ affine
