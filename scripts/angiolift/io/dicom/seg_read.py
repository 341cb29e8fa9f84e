"""Read a DICOM Segmentation: binary, fractional or a label map, with any segments and frames."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pydicom
from pydicom.dataset import Dataset

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.dicom.frames import Frame, Instance, frame_of
from angiolift.io.dicom.header import FrameTags, number, text
from angiolift.io.dicom.pixels import decode_dataset
from angiolift.io.dicom.stack import by_height, directions_of, place_slices
from angiolift.io.geometry import LPS_TO_RAS, geometry_at
from angiolift.io.names import printable
from angiolift.io.segments import Segment, label_from_segments
from angiolift.io.volume import Label, Volume

_STEP_TOLERANCE = 0.05


def read_seg(instance: Instance, labelled: Volume | None) -> Label:
    """On the grid that its frames span. The scan that it labels, if known, tells the slices' spacing."""
    path = instance.path
    with instance.file.open("rb") as stream:
        seg = pydicom.dcmread(stream, force=True)
    tags = FrameTags.of_each_frame(seg)
    frames = [frame_of(instance, index, one) for index, one in enumerate(tags)]
    directions = directions_of(frames, path)
    levels = by_height(frames, directions)
    indices, affine = _place([level[0] for level in levels], directions, tags[0], labelled)
    shape = checks.grid_shape((seg.Columns, seg.Rows, indices[-1] + 1), path)
    checks.check_room_for(shape[0] * shape[1] * shape[2], np.dtype(np.uint8), path)

    slice_of = {frame.index: index for index, level in zip(indices, levels, strict=True) for frame in level}
    places = defaultdict(list)
    for index, image in enumerate(_images(seg, len(frames), instance)):
        for segment, marked in _marked(image, seg, tags[index]):
            places[segment].append(marked + slice_of[index] * image.size)
    segments = [
        Segment(item.SegmentNumber, printable(item.get("SegmentLabel", "")), np.concatenate(found))
        for item in seg.SegmentSequence
        if (found := places.pop(item.SegmentNumber, None))
    ]
    if places:
        raise InputError(f"{path}: it has frames of a segment that it does not describe. Export it again.")
    return label_from_segments(segments, shape, affine, geometry_at(affine), path)


def _place(
    slices: Sequence[Frame], directions: np.ndarray, tags: FrameTags, labelled: Volume | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each slice's index, and the affine. Frames may be left out, and a stated spacing may be false."""
    gaps = np.diff(np.array([frame.position for frame in slices]) @ directions[:, 2])
    stated, thickness = (
        abs(number(tags.text("PixelMeasuresSequence", name)))
        for name in ("SpacingBetweenSlices", "SliceThickness")
    )
    scans = 0.0
    if labelled is not None:
        scans = np.abs(directions[:, 2] @ (LPS_TO_RAS @ labelled.affine)[:3, :3]).max()
    source = slices[0].instance.path
    if not gaps.size:
        first = np.zeros(1, int)
        return first, place_slices(slices, first, directions, source, scans or stated or thickness or 1)
    for step in filter(None, (stated, scans, gaps.min(), thickness)):
        indices = np.concatenate([[0], np.cumsum(np.rint(gaps / step))]).astype(int)
        if np.diff(indices).all() and abs(gaps.sum() / indices[-1] / step - 1) <= _STEP_TOLERANCE:
            with suppress(InputError):
                return indices, place_slices(slices, indices, directions, source)
    raise InputError(f"{source}: its frames do not lie on one regular grid. Export it on its scan's grid.")


def _images(seg: Dataset, count: int, instance: Instance) -> Iterator[np.ndarray]:
    """Each frame's pixels in a row. Bits are unpacked a frame at a time: a SEG may have thousands."""
    size = seg.Rows * seg.Columns
    if seg.BitsAllocated > 1 or seg.file_meta.TransferSyntaxUID.is_compressed:
        checks.check_memory(2 * count * size * max(seg.BitsAllocated // 8, 1), instance.file)
        yield from decode_dataset(seg).reshape(count, size)
        return
    packed = np.frombuffer(seg.PixelData, np.uint8)
    checks.check_complete(packed.size, -(-count * size // 8), instance.file)
    for start in range(0, count * size, size):
        bits = np.unpackbits(packed[start // 8 : (start + size) // 8 + 1], bitorder="little")
        yield bits[start % 8 :][:size]


def _marked(image: np.ndarray, seg: Dataset, tags: FrameTags) -> Iterator[tuple[int, np.ndarray]]:
    """Each segment that a frame holds, with its pixels' indices."""
    if text(seg, "SegmentationType") == "LABELMAP":
        marked = np.flatnonzero(image != seg.get("PixelPaddingValue", 0))
        for value in np.unique(image[marked]).tolist():
            yield value, marked[image[marked] == value]
    else:
        holder = tags.holder("SegmentIdentificationSequence", "ReferencedSegmentNumber")
        half = (seg.get("MaximumFractionalValue", 1) + 1) // 2
        yield holder.get("ReferencedSegmentNumber", 1), np.flatnonzero(image >= half)
