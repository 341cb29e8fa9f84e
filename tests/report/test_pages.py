"""The pages in a real browser, offline."""

import io
import shutil

import nibabel as nib
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy.ndimage import center_of_mass

from angiolift.cli import main
from tests.report.scenes import assert_towards_corner, one_sided, save_cohort, stenosed

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
HOSTILE = "<script>document.title=1<b> #%41 é"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    usual = {
        f"usual {n}": stenosed(radius)
        for n, radius in zip((1, 2, 10, 20), (2.5, 2.4, 2.6, 2.45), strict=True)
    }
    empty = nib.Nifti1Image(np.zeros(stenosed().shape, np.uint8), stenosed().affine)
    command = save_cohort(folder, {**usual, HOSTILE: stenosed(), "one-sided": one_sided(), "empty": empty})
    (folder / "scans" / "broken.nii").write_text("not an image")
    with pytest.raises(SystemExit, match="7 done, 0 skipped, 1 failed"):
        main(command)
    return folder / "out"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    page = browser.new_page(offline=True, viewport={"width": 1280, "height": 800})
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("requestfailed", lambda request: faults.append(request.url))
    yield page
    page.close()
    assert faults == []


def colours(element):
    return np.moveaxis(
        np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB")).astype(int), -1, 0
    )


def overlay_in(stage):
    red, green, blue = colours(stage)
    return (red - green > 60) & (abs(green - blue) < 30)


def marks_of(stage):
    """Read by where they are drawn: left, right, top, bottom."""
    marks = [(mark.bounding_box(), mark.inner_text()) for mark in stage.locator(".mark").all()]
    return [pick(marks, key=lambda mark: mark[0][axis])[1] for axis in "xy" for pick in (min, max)]


def centre_of(pixels):
    y, x = np.array(center_of_mass(pixels)) / pixels.shape
    return x, y


def drag(page, pixels):
    page.mouse.move(600, 150)
    page.mouse.down()
    page.mouse.move(600 + pixels, 150, steps=2)
    page.mouse.up()


def test_a_page_stands_alone_and_says_its_limits(report, page, tmp_path):
    shutil.copy(report / "pages" / "usual 1.html", tmp_path / "alone.html")
    page.goto((tmp_path / "alone.html").as_uri())
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    text = page.inner_text("body")
    assert "% of the length is too thin to judge" in text
    assert "No finding does not mean normal" in text
    assert "Narrowing −" in page.inner_text("#finding-1")
    stages = page.locator(".stage").all()
    assert len(stages) == 7
    for stage in stages:
        assert "".join(marks_of(stage)) in ("RLAP", "RLSI", "APSI")
        assert overlay_in(stage).any()


def test_marks_are_right_in_every_picture_and_all_the_way_round(report, page):
    page.goto((report / "pages" / "one-sided.html").as_uri())
    turning, *others = page.locator(".stage").all()
    lefts = []
    for _ in range(4):
        assert_towards_corner(marks_of(turning), *centre_of(overlay_in(turning)))
        lefts.append(marks_of(turning)[0])
        drag(page, -168)  # a quarter turn, which brings the patient's left to the front
    assert lefts == ["R", "A", "L", "P"]
    for stage in others:
        assert_towards_corner(marks_of(stage), *centre_of(overlay_in(stage)))


def test_a_spot_stays_on_its_vessel_as_the_view_turns(report, page):
    page.goto((report / "pages" / "usual 1.html").as_uri())
    stage = page.locator("#turning .stage")
    for _ in range(3):
        drag(page, 200)
        spot, box = stage.locator(".spot").bounding_box(), stage.bounding_box()
        x, y = (round(spot[axis] + spot["width"] / 2 - box[axis]) for axis in "xy")
        assert overlay_in(stage)[y, x]


def test_the_overlay_turns_off_and_the_view_turns_by_itself(report, page):
    page.goto((report / "pages" / "one-sided.html").as_uri())
    stage = page.locator("#turning .stage")
    page.uncheck("#overlay")
    assert not overlay_in(stage).any()
    assert_towards_corner(marks_of(stage), *centre_of(colours(stage).min(axis=0) > 220))
    page.click("#play")
    page.wait_for_function("document.getElementById('angle').valueAsNumber > 1")


def test_an_empty_mask_says_so(report, page):
    page.goto((report / "pages" / "empty.html").as_uri())
    assert "The mask is empty" in page.inner_text(".warning")
    assert page.locator(".totals dd").first.inner_text() == "0 mm³"


def names(page):
    return page.locator("td.name:visible").all_inner_texts()


def test_the_index_sorts_filters_and_flags(report, page):
    page.goto((report / "index.html").as_uri())
    page.wait_for_function("document.images[0].naturalWidth > 0")
    page.click("text=Volume, mm³")
    assert names(page)[:4] == ["empty", "one-sided", "usual 2", "usual 20"]
    page.click("text=Volume, mm³")
    assert (names(page)[0], names(page)[-1]) == ("usual 10", "broken")
    page.click("th >> text=Scan")
    page.fill("#search", "USUAL")
    assert names(page) == ["usual 1", "usual 2", "usual 10", "usual 20"]
    page.fill("#search", "")
    page.check("#flagged")
    page.check("#gallery")
    assert names(page) == ["broken", "empty", "one-sided"]
    assert "Failed" in page.inner_text("tr.failed")
    assert "low volume" in page.inner_text("tr:has-text('one-sided')")


def test_a_name_stays_text_and_its_links_work(report, page):
    page.goto((report / "index.html").as_uri())
    page.get_by_role("link", name=HOSTILE).click()
    assert page.inner_text("h1") == HOSTILE
    assert page.title() == f"{HOSTILE} · angiolift"
    page.click("text=All scans")
    assert page.inner_text("h1") == "8 scans"
