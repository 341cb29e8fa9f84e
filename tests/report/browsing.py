"""Ways to read and work a page, as a person would."""

import base64
import io
import re

import numpy as np
from PIL import Image
from scipy.ndimage import center_of_mass

HOSTILE = "<script>document.title=1<b> #%41 é"
A4_WIDTH = 703  # pixels, within the margins


def visit(page, path):
    page.goto(path.as_uri())
    ready(page)


def ready(page):
    page.wait_for_selector("body[data-ready]")


def pixels_of(stage):
    """Red, green and blue of a stage's picture."""
    url = stage.locator("canvas").evaluate("canvas => canvas.toDataURL()")
    picture = Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).convert("RGB")
    return np.moveaxis(np.asarray(picture).astype(int), -1, 0)


def overlay_in(stage):
    """Where a mask without names is drawn."""
    red, green, blue = pixels_of(stage)
    return (red - green > 60) & (abs(green - blue) < 30)


def marks_of(stage):
    """Read by where they are drawn: left, right, top, bottom."""
    marks = stage.locator(".mark").evaluate_all(
        "marks => marks.map(mark => [mark.getBoundingClientRect(), mark.innerText])"
    )
    return [pick(marks, key=lambda mark: mark[0][axis])[1] for axis in "xy" for pick in (min, max)]


def centre_of(pixels):
    y, x = (np.array(center_of_mass(pixels)) + 0.5) / pixels.shape
    return x, y


def middle_of(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, element, across, down=0):
    x, y = middle_of(element)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + across, y + down, steps=2)
    page.mouse.up()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def sheets(page):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4")))
