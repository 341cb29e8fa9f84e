"""Decode the slices of a stack. pydicom reads plain pixels, and SimpleITK compressed ones."""

import math
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
from pydicom.dataset import Dataset
from pydicom.uid import ImplicitVRLittleEndian, SecondaryCaptureImageStorage

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.dicom.export import Instance
from angiolift.io.dicom.series import Frame, frames_of
from angiolift.io.dicom.stack import Stack

_IMAGE_PIXEL_GROUP = 0x0028
_MULTI_FRAME_WORD_CAPTURE = f"{SecondaryCaptureImageStorage}.3"


def read_voxels(stack: Stack) -> np.ndarray:
    """The stack's voxels in their stored type, or as float32 where a slope or intercept applies."""
    places = defaultdict(list)
    for place, frame in enumerate(stack.frames):
        places[frame.instance].append((place, frame.index))
    rescales = np.array([_rescale(frame) for frame in stack.frames], np.float32)
    is_rescaled = (rescales != (1, 0)).any()
    stored_types = {(i.header.BitsAllocated, i.header.get("PixelRepresentation")) for i in places}

    volume = np.empty(0)
    for instance, wanted in places.items():
        pixels = _decode(instance)
        if not volume.size:  # Only now, when a file has proved to be as large as it claims.
            dtype = np.float32 if is_rescaled or len(stored_types) > 1 else pixels.dtype.newbyteorder("=")
            volume = np.empty(stack.shape[::-1], dtype)
        for place, index in wanted:
            volume[place] = pixels[index]
    if is_rescaled:
        volume *= rescales[:, 0, None, None]
        volume += rescales[:, 1, None, None]
    return volume.T


def _decode(instance: Instance) -> np.ndarray:
    """The stored values of a file, as frames, rows and columns."""
    with checks.decoding(instance.file, "a DICOM image"), instance.file.open("rb") as stream:
        dataset = pydicom.dcmread(stream, force=True)
        shape = (int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns)
        if shape[0] != len(frames_of(instance)):
            raise InputError(f"{instance.file}: its frames lack positions. Export it as single slices.")
        if dataset.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian).value.is_compressed:
            return _decompress(dataset).reshape(shape)
        if "PixelData" in dataset:
            stated = math.prod(shape) * dataset.BitsAllocated // 8
            checks.check_complete(len(dataset.PixelData), stated, instance.file)
        return dataset.pixel_array.reshape(shape)


def _rescale(frame: Frame) -> tuple[float, float]:
    if full_scale := frame.instance.header.get("MaximumFractionalValue"):
        return 1 / full_scale, 0
    group = "PixelValueTransformationSequence"
    return float(frame.get(group, "RescaleSlope") or 1), float(frame.get(group, "RescaleIntercept") or 0)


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
