"""NRRD and MetaImage, decoded by SimpleITK. Import this module only for such a file."""

import math
import shutil
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from nibabel.nifti1 import Nifti1Image

from angiolift.io import checks
from angiolift.io.image import LPS_TO_RAS, UNKNOWN_ORIENTATION, affine_mm, from_affine, voxels
from angiolift.io.names import image_suffix
from angiolift.io.text_header import is_nrrd, read_text_header


def read_itk(path: Path) -> Nifti1Image:
    with checks.decoding(path, "a NRRD image" if is_nrrd(path) else "a MetaImage"):
        header = read_text_header(path)
        reader = sitk.ImageFileReader()
        reader.SetImageIO("NrrdImageIO" if is_nrrd(path) else "MetaImageIO")
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        shape = checks.volume_shape(reader.GetSize(), path)
        dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
        checks.check_grey(dtype, path, reader.GetNumberOfComponents())
        affine = _affine(reader, header.mm_per_unit)
        checks.check_affine(affine, path)
        header.check_data(math.prod(shape), dtype.itemsize)
        array = sitk.GetArrayFromImage(reader.Execute()).reshape(shape[::-1]).T
    image = from_affine(array, affine)
    image.extra["notes"] = [] if header.is_anatomical else [UNKNOWN_ORIENTATION]
    return image


def write_itk(image: Nifti1Image, path: Path) -> None:
    affine = LPS_TO_RAS @ affine_mm(image)
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    volume = sitk.GetImageFromArray(array := voxels(image).T)
    volume.SetSpacing(spacing.tolist())
    volume.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
    volume.SetOrigin(affine[:3, 3].tolist())
    # ITK picks the format by a lower-case suffix.
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, f"mask{image_suffix(path)}")
        try:
            sitk.WriteImage(volume, str(plain), useCompression=True, compressionLevel=1)
            read_text_header(plain).check_data(array.size, array.itemsize)  # ITK can miss a full disk.
        except Exception as error:
            raise OSError(f"cannot write a mask in {folder}. Is that disk full?") from error
        shutil.copyfile(plain, path)


def _affine(reader: sitk.ImageFileReader, mm_per_unit: float) -> np.ndarray:
    axes = np.reshape(reader.GetDirection(), (reader.GetDimension(), -1)) * reader.GetSpacing()
    affine = np.eye(4)
    affine[:3, :3] = axes[:3, :3]
    affine[:3, 3] = reader.GetOrigin()[:3]
    affine[:3] *= mm_per_unit
    return LPS_TO_RAS @ affine
