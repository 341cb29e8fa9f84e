"""NRRD and MetaImage, decoded by SimpleITK. Import this module only for such a file."""

import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from nibabel.affines import voxel_sizes

from angiolift.artery_values import Artery
from angiolift.io import checks, slicer
from angiolift.io.geometry import LPS_TO_RAS, NOT_ORIENTED, geometry_at
from angiolift.io.names import image_suffix
from angiolift.io.text_header import is_nrrd, read_text_header
from angiolift.io.volume import Label, Scan, Volume

_REMARK = "angiolift"  # Our own field in a header.


def read_itk(path: Path) -> Scan | Label:
    with checks.decoding(path, "a NRRD image" if is_nrrd(path) else "a MetaImage"):
        header = read_text_header(path)
        reader = sitk.ImageFileReader()
        reader.SetImageIO("NrrdImageIO" if is_nrrd(path) else "MetaImageIO")
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
        shape, layer_count = checks.grid_shape(reader.GetSize(), path), reader.GetNumberOfComponents()
        dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
        has_segments = slicer.is_segmentation(fields) and dtype.kind in "iu"
        checks.check_grey(dtype, path, 1 if has_segments else layer_count)
        affine = _affine(reader, header.mm_per_unit)
        checks.check_affine(affine, path)
        values = header.checked_data(math.prod(shape) * layer_count, dtype)
        if values is None or layer_count > 1:  # ITK knows which axis counts the layers.
            values = sitk.GetArrayFromImage(reader.Execute())
        layers = values.reshape(*shape[::-1], layer_count).T
        is_oriented = header.is_anatomical and fields.get(_REMARK) != NOT_ORIENTED
        if has_segments:
            return replace(slicer.read_segmentation(layers, affine, fields, path), is_oriented=is_oriented)
    return Scan(
        voxels=layers[0],
        affine=affine,
        header=geometry_at(affine),
        source=str(path),
        is_oriented=is_oriented,
        files=header.files,
    )


def write_itk(array: np.ndarray, grid: Volume, arteries: Sequence[Artery], path: Path) -> None:
    """Where ITK's programs, which read these formats, put the scan."""
    affine = LPS_TO_RAS @ grid.itk_affine
    spacing = voxel_sizes(affine)
    volume = sitk.GetImageFromArray(array.T)
    volume.SetSpacing(spacing.tolist())
    volume.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
    volume.SetOrigin(affine[:3, 3].tolist())
    fields = slicer.segment_fields(arteries, array.shape) if arteries and is_nrrd(path) else {}
    for key, value in (fields if grid.is_oriented else fields | {_REMARK: NOT_ORIENTED}).items():
        volume.SetMetaData(key, value)
    # ITK picks the format by a lower-case suffix.
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, f"mask{image_suffix(path)}")
        try:
            sitk.WriteImage(volume, str(plain), useCompression=True, compressionLevel=1)
            read_text_header(plain).checked_data(array.size, array.dtype)  # ITK can miss a full disk.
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
