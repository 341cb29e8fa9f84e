"""Phantoms as the items of a MONAI dataset: made when they are asked for, and already read."""

import itertools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from angiolift.io import read_scan, voxels
from angiolift.phantoms.real_tissue import RealHead
from angiolift.phantoms.stream import PhantomStream
from angiolift.pipeline.segmenter import Segmenter
from angiolift.pipeline.steps import Item
from angiolift.ranks import rank

PHANTOM_SPACING_MM = [[0.3] * 3, [1.5] * 3]
_FEWEST_VESSEL_VOXELS = 100  # With fewer, Dice is mostly chance.


class Phantoms(Sequence):
    """An endless list, another for each seed and rank. It is quickest when read in order."""

    def __init__(self, seed: int, tissue_scan: str | None = None, batch_size: int = 1) -> None:
        real = _model_labelled(tissue_scan) if tissue_scan else None
        self._stream = PhantomStream(1 + seed + (rank() << 32), real, batch_size)

    def __len__(self) -> int:
        return sys.maxsize

    def __getitem__(self, index: Any) -> Any:
        return _item(self._stream, index)


def held_out_phantoms(count: int) -> list[Item]:
    """From the stream that validates every run, and is never trained on."""
    stream = PhantomStream(0)
    unseen = (_item(stream, index) for index in itertools.count())
    with_vessels = (item for item in unseen if item["label"].sum() >= _FEWEST_VESSEL_VOXELS)
    return list(itertools.islice(with_vessels, count))


def _model_labelled(path: str) -> RealHead:
    scan = read_scan(path)
    return RealHead(scan, voxels(Segmenter(device="cpu")(scan).mask) > 0)


def _item(stream: PhantomStream, index: int) -> Item:
    sample = stream.sample(index)
    return {
        "image": sample.image[None],
        "label": sample.label[None],
        "whole": sample.whole,
        "affine": np.eye(4),
    }
