"""Decode slices. Plain pixels are copied, pydicom reads the rarer kinds, and ITK the compressed."""

import math
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import pydicom
from pydicom.dataset import Dataset
from pydicom.uid import ImplicitVRLittleEndian, SecondaryCaptureImageStorage

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.dicom.frames import Frame, Instance, Pixels

_IMAGE_PIXEL_GROUP = 0x0028
_MULTI_FRAME_WORD_CAPTURE = f"{SecondaryCaptureImageStorage}.3"
_SAME_PLACE_MM = 0.2


def read_voxels(slices: Sequence[Frame], source: object) -> np.ndarray:
    """Columns, rows and slices in their stored type, or as float32 where a slope or intercept applies."""
    places = defaultdict(list)
    for place, frame in enumerate(slices):
        places[frame.instance].append((place, frame.index))
    rescales = np.array([frame.rescale for frame in slices], np.float32)
    is_rescaled = (rescales != (1, 0)).any()
    is_float = is_rescaled or len({(frame.pixels.bits, frame.pixels.is_signed) for frame in slices}) > 1

    volume = np.empty(0)
    for instance, wanted in places.items():
        pixels = _decode(instance)
        if len(pixels) > 1 and not instance.is_enhanced:
            raise InputError(f"{instance.file}: its frames lack positions. Export it as single slices.")
        if not volume.size:  # Only now, when a file has proved to be as large as it claims.
            dtype = np.dtype(np.float32) if is_float else pixels.dtype.newbyteorder("=")
            checks.check_room_for(len(slices) * pixels[0].size, dtype, source)
            volume = np.empty((len(slices), *pixels.shape[1:]), dtype)
        for place, index in wanted:
            volume[place] = pixels[index]
    if is_rescaled:
        volume *= rescales[:, 0, None, None]
        volume += rescales[:, 1, None, None]
    return volume.T


def first_difference(levels: Sequence[Sequence[Frame]]) -> Sequence[Frame] | None:
    """The first group of frames that are not all copies of one image."""
    decode = lru_cache(maxsize=2)(_decode)  # An enhanced file and its copy serve every level.
    for first, *others in levels:
        for other in others:
            if not (
                first.rescale == other.rescale
                and math.dist(first.position, other.position) <= _SAME_PLACE_MM
                and np.array_equal(decode(first.instance)[first.index], decode(other.instance)[other.index])
            ):
                return first, other
    return None


def _decode(instance: Instance) -> np.ndarray:
    """The stored values of a file, as frames, rows and columns."""
    pixels = instance.pixels
    assert pixels
    shape = pixels.stated_frames, pixels.rows, pixels.columns
    size = math.prod(shape) * pixels.bits // 8
    checks.check_complete(pixels.stated_bytes, size, instance.file)
    checks.check_memory(2 * size, instance.file)
    with checks.decoding(instance.file, "a DICOM image"), instance.file.open("rb") as stream:
        if instance.plain_pixels_at is None:
            return decode_dataset(pydicom.dcmread(stream, force=True)).reshape(shape)
        stream.seek(instance.plain_pixels_at)
        return _plain(stream.read(size), pixels).reshape(shape)


def _plain(stored: bytes, pixels: Pixels) -> np.ndarray:
    array = np.frombuffer(stored, f"<{'i' if pixels.is_signed else 'u'}{pixels.bits // 8}")
    unused = pixels.bits - pixels.bits_used  # These bits may hold anything, such as an overlay.
    return (array << unused) >> unused if unused > 0 else array


def decode_dataset(dataset: Dataset) -> np.ndarray:
    if dataset.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian).value.is_compressed:
        return _decompress(dataset)
    return dataset.pixel_array


def _decompress(dataset: Dataset) -> np.ndarray:
    """ITK has every codec, but rescales and inverts by rules of its own, so it is given the pixels alone."""
    import SimpleITK as sitk

    bare = dataset[(_IMAGE_PIXEL_GROUP, 0x0002) : (_IMAGE_PIXEL_GROUP, 0x0104)]  # type: ignore[misc]
    bare["PixelData"] = dataset["PixelData"]
    bare.PhotometricInterpretation = "MONOCHROME2"
    bare.SOPClassUID, bare.SOPInstanceUID = _MULTI_FRAME_WORD_CAPTURE, "1.2"
    bare.file_meta, bare.preamble = dataset.file_meta, bytes(128)
    bare.file_meta.MediaStorageSOPClassUID = bare.SOPClassUID
    with tempfile.TemporaryDirectory() as folder:
        bare.save_as(path := Path(folder, "pixels.dcm"))
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
