"""Flat pictures of the whole mask, in which a bad one stands out. The patient's right is on the left."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from angiolift.artery_values import NOT_CEREBRAL
from angiolift.files import atomic_path
from angiolift.io import VIEW_AXES, upright
from angiolift.report.cloud import Cloud
from angiolift.report.scene import Scene

_MARKS = {"axial": "RLAP", "coronal": "RLSI", "sagittal": "APSI"}  # Left, right, top and bottom.
_MARK_COLOUR = (255, 214, 102)
_BRIGHTEST_GREY = 0.6  # so that white, which is mask but no cerebral artery, is unlike a missed vessel
_MARGIN_MM = 6


def sheet(scene: Scene, cloud: Cloud, views: Sequence[str], *, side: int) -> Image.Image:
    """The named views in a row, at one scale, each in a square of `side` pixels."""
    marked, spacing = scene.marked // cloud.step[:, None], scene.spacing * cloud.step
    drawn = [points for points in (marked, cloud.points) if points.size] or [np.zeros((3, 1), int)]
    low = np.min([points.min(axis=1) for points in drawn], axis=0)
    shape = np.max([points.max(axis=1) for points in drawn], axis=0) - low + 1
    marked, bright = marked - low[:, None], cloud.points - low[:, None]
    scale = side / ((shape * spacing).max() + 2 * _MARGIN_MM)
    palette = np.zeros((256, 3), np.uint8)
    palette[list(scene.colours)] = list(scene.colours.values())
    if scene.is_named:
        palette[NOT_CEREBRAL] = 255

    whole = Image.new("RGB", (side * len(views), side))
    for number, view in enumerate(views):
        axis = VIEW_AXES[view]
        grey = _greatest(bright, cloud.grey, shape, axis)
        # Arteries lie over all else, and the nearer over the farther: seen from the left, front or feet.
        nearness = marked[axis] + 1 if axis == 1 else shape[axis] - marked[axis]
        ranks = (nearness * (scene.arteries != NOT_CEREBRAL)).astype(np.int32) << 8 | scene.arteries
        arteries = _greatest(marked, ranks, shape, axis) & 255
        dimmed = (_BRIGHTEST_GREY * grey).astype(np.uint8)
        colours = np.where(arteries[..., None] > 0, palette[arteries], dimmed[..., None])
        width, height = np.rint(np.delete(shape * spacing, axis) * scale).clip(1).astype(int).tolist()
        picture = Image.fromarray(colours).resize((width, height), Image.Resampling.BILINEAR)
        whole.paste(picture, (number * side + (side - width) // 2, (side - height) // 2))
        if scene.is_oriented:
            _draw_marks(whole, _MARKS[view], number * side)
    return whole


def save_picture(picture: Image.Image, path: Path) -> None:
    with atomic_path(path) as partial:
        picture.save(partial, quality=85, subsampling=0)


def data_url(picture: Image.Image) -> str:
    encoded = io.BytesIO()
    picture.save(encoded, "jpeg", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"


def _greatest(points: np.ndarray, values: np.ndarray, shape: np.ndarray, axis: int) -> np.ndarray:
    across, up = (other for other in range(3) if other != axis)
    image = np.zeros(shape[across] * shape[up], values.dtype)
    np.maximum.at(image, points[across] * shape[up] + points[up], values)
    return upright(image.reshape(shape[across], shape[up]))


def _draw_marks(picture: Image.Image, marks: str, left: int) -> None:
    side, half = picture.height, picture.height // 2
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(max(12, side // 22))
    places = [(left + 6, half), (left + side - 6, half), (left + half, 4), (left + half, side - 4)]
    for mark, place, anchor in zip(marks, places, ("lm", "rm", "mt", "mb"), strict=True):
        draw.text(place, mark, _MARK_COLOUR, font, anchor, stroke_width=1, stroke_fill="black")
