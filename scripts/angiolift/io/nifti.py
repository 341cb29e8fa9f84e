"""NIfTI-1 and NIfTI-2, as one file or a .hdr/.img pair, and the older Analyze pair."""

import io
import logging
import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip  # Several times faster than gzip.
from nibabel.nifti1 import Nifti1Image

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.image import UNKNOWN_ORIENTATION, from_affine, with_geometry
from angiolift.io.names import image_suffix, scan_name

_CHUNK = 1 << 20
_MOST_COMPRESSION = 1032  # That deflate can reach.
_HEADER_TYPES = (nibabel.Nifti2Header, nibabel.Nifti1Header, nibabel.Spm99AnalyzeHeader)
_SILENT = logging.Logger("header repairs", logging.CRITICAL + 1)


def read_nifti(path: Path) -> Nifti1Image:
    """Not `nibabel.load`, which allocates all that a header claims and never checks gzip's checksum."""
    is_pair = not image_suffix(path).startswith(".nii")
    with checks.decoding(path, "a NIfTI image"):
        header = _read_header(_pair_member(path, ".hdr") if is_pair else path)
        shape = checks.volume_shape(header.get_data_shape(), path)
        dtype = header.get_data_dtype()
        checks.check_grey(dtype, path)
        checks.check_affine(header.get_best_affine(), path)

        start = header.get_data_offset() or (0 if is_pair else header.single_vox_offset)
        size = math.prod(shape) * dtype.itemsize
        stored = _read_bytes(_pair_member(path, ".img") if is_pair else path, start, size)
        array = _scaled(stored.view(dtype).reshape(shape, order="F"), *header.get_slope_inter())

    is_nifti = isinstance(header, nibabel.Nifti1Header)
    image = with_geometry(array, header) if is_nifti else from_affine(array, header.get_best_affine())
    if not (is_nifti and (header["qform_code"] or header["sform_code"])):
        image.extra["notes"] = [UNKNOWN_ORIENTATION]
    return image


def write_nifti(image: Nifti1Image, path: Path) -> None:
    with path.open("wb") as file:
        if image_suffix(path) == ".nii":
            image.to_stream(file)
            return
        # With no name or time in it, one mask always gives the same bytes.
        with igzip.IGzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as zipped:
            image.to_stream(zipped)


def _open(path: Path) -> io.BufferedIOBase:
    """By content, as browsers and archives unpack a file without renaming it."""
    with path.open("rb") as file:
        zipped = file.read(3) == b"\x1f\x8b\x08"
    return igzip.open(path) if zipped else path.open("rb")


def _pair_member(path: Path, suffix: str) -> Path:
    if image_suffix(path).startswith(suffix):
        return path
    name = scan_name(path)
    for ending in (suffix, f"{suffix}.gz", suffix.upper(), f"{suffix.upper()}.GZ", f"{suffix.upper()}.gz"):
        if (member := path.with_name(name + ending)).is_file():
            return member
    raise InputError(f"{path}: its other half, {name}{suffix}, is missing. Put both in one folder.")


def _read_header(path: Path) -> Any:
    with _open(path) as file:
        block = file.read(nibabel.Nifti2Header.sizeof_hdr)
    kind = next(kind for kind in _HEADER_TYPES if kind.may_contain_header(block))
    header = kind(block[: kind.sizeof_hdr], check=False)
    header.check_fix(logger=_SILENT)
    return header


def _read_bytes(path: Path, start: int, size: int) -> np.ndarray:
    """Memory is touched only as far as the file really goes."""
    with _open(path) as file:
        on_disk = path.stat().st_size
        if not isinstance(file, igzip.IGzipFile):
            checks.check_complete(on_disk - start, size, path)
        stored, found = np.empty(min(size, on_disk * _MOST_COMPRESSION), np.uint8), 0
        file.seek(start)
        while count := file.readinto(stored[found : found + _CHUNK].data):
            found += count
        file.read(_CHUNK)  # gzip compares its checksum on reaching the end.
    checks.check_complete(found, size, path)
    return stored


def _scaled(array: np.ndarray, slope: float | None, intercept: float | None) -> np.ndarray:
    if slope is None or (slope == 1 and not intercept):
        return array
    scaled = array.astype(np.result_type(array.dtype, np.float32))
    scaled *= slope
    scaled += intercept or 0
    return scaled
