"""Views as images: embedded in a page, or saved with their marks drawn in."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import binary_erosion

from angiolift.files import atomic_path
from angiolift.report.views import View

_MASK_COLOUR = (255, 84, 66)
_MARK_COLOUR = (255, 214, 102)
_CLOSE_UP_PIXELS = 320


def embedded(view: View, *, close_up: bool = False) -> dict[str, object]:
    """What a page needs to show a view. In a close-up the mask is an outline, which hides no lumen."""
    if close_up:
        size = _pixels(view, _CLOSE_UP_PIXELS / max(view.size_mm))
        grey, inside = _resized(view.grey, size), np.asarray(_resized(view.mask * np.uint8(255), size)) > 120
        overlay = _tint(inside & ~binary_erosion(inside, iterations=2, border_value=1), 220)
    else:
        grey, overlay = Image.fromarray(view.grey), _tint(view.mask, 150)
    return {
        "name": view.name,
        "scan": _data_url(grey, "jpeg", quality=88),
        "overlay": _data_url(overlay, "png"),
        "width_mm": round(float(view.size_mm[0]), 2),
        "height_mm": round(float(view.size_mm[1]), 2),
        "marks": list(view.marks),
        "spots": (100 * view.spots).round(2).tolist(),
    }


def save_sheet(views: Sequence[View], path: Path, *, side: int) -> None:
    """The views in a row, at one scale, each in a square of `side` pixels."""
    sheet = Image.new("RGB", (side * len(views), side))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(max(12, side // 28))
    scale = side / max(max(view.size_mm) for view in views)
    for index, view in enumerate(views):
        size = _pixels(view, scale)
        picture = _resized(view.grey, size).convert("RGB")
        picture.paste(_MASK_COLOUR, mask=_resized(view.mask * np.uint8(150), size))
        left, half = index * side, side // 2
        sheet.paste(picture, (left + (side - size[0]) // 2, (side - size[1]) // 2))
        places = [(left + 6, half), (left + side - 6, half), (left + half, 4), (left + half, side - 4)]
        for mark, place, anchor in zip(view.marks, places, ("lm", "rm", "mt", "mb"), strict=True):
            draw.text(place, mark, _MARK_COLOUR, font, anchor, stroke_width=1, stroke_fill="black")
    with atomic_path(path) as partial:
        sheet.save(partial, quality=85)


def _pixels(view: View, per_mm: float) -> tuple[int, int]:
    width, height = (max(1, round(mm * per_mm)) for mm in view.size_mm)
    return width, height


def _resized(array: np.ndarray, size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(array).resize(size, Image.Resampling.BICUBIC)


def _tint(where: np.ndarray, opacity: int) -> Image.Image:
    image = Image.fromarray(where.astype(np.uint8))
    image.putpalette([*_MASK_COLOUR, 0, *_MASK_COLOUR, opacity], "RGBA")
    return image


def _data_url(image: Image.Image, kind: str, **options: int) -> str:
    encoded = io.BytesIO()
    image.save(encoded, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
