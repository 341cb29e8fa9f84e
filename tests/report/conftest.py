"""One small report, and a real browser, offline, to read it in."""

import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from angiolift.measure.finding import Finding
from angiolift.report.index import Entry, save_index
from angiolift.report.scan_report import ScanReport
from tests.report.browsing import HOSTILE
from tests.report.scenes import named_circle, one_sided, scan_of, stenosed

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")

    def save(name, made):
        entry = Entry(
            name, made.row(), folder / "pages" / f"{name}.html", folder / "thumbnails" / f"{name}.jpg"
        )
        made.name = name
        made.save_page(entry.page, index=folder / "index.html")
        made.save_thumbnail(entry.thumbnail)
        return entry

    tube, circle, ball = stenosed(), named_circle(), one_sided()
    empty = nib.Nifti1Image(np.zeros(ball.shape, np.uint8), ball.affine)
    narrowed, named = (ScanReport("", scan_of(mask), mask, model="drawn") for mask in (tube, circle))
    named.measures.findings.clear()
    entries = [
        save(HOSTILE, narrowed),
        save("one-sided", ScanReport("", scan_of(ball), ball, model="drawn")),
        save("empty", ScanReport("", scan_of(ball), empty, model="drawn")),
        Entry("=broken", {}, folder / "none", folder / "none", cause="is not an image"),
    ]
    for number, volume in ((1, 1000), (2, 900), (3, 200), (10, 1200), (20, 1100)):
        entry = save(f"sub-{number}", named)
        entries.append(replace(entry, row=entry.row | {"volume_mm3": volume}))
    save_index(folder / "index.html", entries)

    # Five findings a millimetre apart, outside the cohort.
    vessel = narrowed.measures.findings[0].vessel
    named.measures.findings += [
        Finding("narrowing", np.array([-25.0 - n, 8, 3]), 1, 3, vessel, 10, artery="L-MCA") for n in range(5)
    ]
    save("crowded", named)
    return folder


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


def _page(browser, **options):
    page = browser.new_page(offline=True, **options)
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("requestfailed", lambda request: "ABORTED" in request.failure or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def page(browser):
    yield from _page(browser, viewport={"width": 1280, "height": 800})


@pytest.fixture
def phone(browser):
    yield from _page(browser, viewport={"width": 390, "height": 844}, is_mobile=True, has_touch=True)
