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

from angiolift.io import checks
from angiolift.io.names import image_suffix, with_other_half
from angiolift.io.nibabel_images import placed_scan
from angiolift.io.streams import MOST_COMPRESSION
from angiolift.io.volume import Scan

_CHUNK = 1 << 20
_HEADER_TYPES = (nibabel.Nifti2Header, nibabel.Nifti1Header, nibabel.Spm99AnalyzeHeader)
_SILENT = logging.Logger("header repairs", logging.CRITICAL + 1)


def read_nifti(path: Path) -> Scan:
    """Not `nibabel.load`, which allocates all that a header claims and never checks gzip's checksum."""
    files = with_other_half(path)
    header_file, data_file = (
        (files[-1], files[0]) if image_suffix(path).startswith(".img") else (files[0], files[-1])
    )
    with checks.decoding(path, "a NIfTI image"):
        header = _read_header(header_file)
        shape = checks.grid_shape(header.get_data_shape(), path)
        dtype = header.get_data_dtype()
        checks.check_grey(dtype, path)
        checks.check_affine(header.get_best_affine(), path)

        start = header.get_data_offset() or (0 if len(files) > 1 else header.single_vox_offset)
        stored = _read_values(data_file, start, math.prod(shape), dtype)
        array = _scaled(stored.reshape(shape, order="F"), *header.get_slope_inter())
        has_spm_matrix = not isinstance(header, nibabel.Nifti1Header) and path.with_suffix(".mat").is_file()
        affine = nibabel.Spm99AnalyzeImage.from_filename(path).affine if has_spm_matrix else None
        return placed_scan(array, header, affine, str(path), files)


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


def _read_header(path: Path) -> Any:
    with _open(path) as file:
        block = file.read(nibabel.Nifti2Header.sizeof_hdr)
    kind = next(kind for kind in _HEADER_TYPES if kind.may_contain_header(block))
    header = kind(block[: kind.sizeof_hdr], check=False)
    header.check_fix(logger=_SILENT)
    return header


def _read_values(path: Path, start: int, count: int, dtype: np.dtype) -> np.ndarray:
    """Memory is touched only as far as the file really goes."""
    size, on_disk = count * dtype.itemsize, path.stat().st_size
    with _open(path) as file:
        if not isinstance(file, igzip.IGzipFile):
            checks.check_complete(on_disk - start, size, path)
        if size <= on_disk * MOST_COMPRESSION:
            checks.check_room_for(count, dtype, path)
        stored, found = np.empty(min(size, on_disk * MOST_COMPRESSION), np.uint8), 0
        file.seek(start)
        while read := file.readinto(stored[found : found + _CHUNK].data):
            found += read
        file.read(_CHUNK)  # gzip compares its checksum on reaching the end.
    checks.check_complete(found, size, path)
    return stored.view(dtype)


def _scaled(array: np.ndarray, slope: float | None, intercept: float | None) -> np.ndarray:
    if slope is None or (slope == 1 and not intercept):
        return array
    scaled = array.astype(np.result_type(array.dtype, np.float32))
    scaled *= slope
    scaled += intercept or 0
    return scaled
