"""The figures and the picture of docs/report.md. Run it from the top of the repository.

python -m scripts.benchmarks.report time SCAN...  each step of a report, and the size of its page
python -m scripts.benchmarks.report growth        drawing, against the scan's voxels
python -m scripts.benchmarks.report picture SEED  docs/images/report.png, from `angiolift demo`
"""

import argparse
import shutil
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from nibabel import Nifti1Image
from playwright.sync_api import sync_playwright

from angiolift import segment
from angiolift.io import Scan, read_scan
from angiolift.measure import measure
from angiolift.measure.measures import Measures
from angiolift.phantoms import head_phantom
from angiolift.report.scan_report import ScanReport
from scripts.benchmarks.timing import command, print_row


def steps(options: argparse.Namespace, folder: Path) -> None:
    print_row("Scan", "Read and segment, s", "Name and measure, s", "Draw, s", "Page, MB")
    for path in options.scans:
        scan, mask = read_scan(path), segment(path)
        drawing = partial(draw, scan, mask, measure(mask, scan), folder)
        seconds = map(cpu_seconds, (partial(segment, path), partial(measure, mask, scan), drawing))
        print_row(path, *seconds, f"{(folder / 'page.html').stat().st_size / 1e6:.1f}")


def growth(options: argparse.Namespace, folder: Path) -> None:
    print_row("Million voxels", "Draw, s", "Bytes a voxel", "Page, MB")
    for spacing in (0.8, 0.37):
        phantom = head_phantom(0, spacing=spacing)
        scan, mask = read_scan(phantom.scan()), phantom.mask()
        drawing = partial(draw, scan, mask, measure(mask, scan), folder)
        seconds, voxels = cpu_seconds(drawing), scan.voxels.size
        tracemalloc.start()
        drawing()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        megabytes = (folder / "page.html").stat().st_size / 1e6
        print_row(f"{voxels / 1e6:.0f}", seconds, f"{peak / voxels:.1f}", f"{megabytes:.1f}")


def picture(options: argparse.Namespace, folder: Path) -> None:
    command("demo", "--seed", options.seed, "--output", folder)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(offline=True, viewport={"width": 1280, "height": 800})
        page.goto((folder / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        bottom = page.locator(".place").first.evaluate("card => card.getBoundingClientRect().bottom")
        clip = {"x": 0, "y": 0, "width": 1280, "height": bottom + 10}
        page.screenshot(path="docs/images/report.png", full_page=True, clip=clip)  # type: ignore[arg-type]


def draw(scan: Scan, mask: Nifti1Image, measures: Measures, folder: Path) -> None:
    with patch("angiolift.report.scan_report.measure", return_value=measures):
        report = ScanReport("scan", scan, mask, model="")
    report.save_thumbnail(folder / "thumbnail.jpg")
    report.save_page(folder / "page.html")


def cpu_seconds(work: Callable[[], object]) -> str:
    return f"{np.median(timeit.repeat(work, timer=time.process_time, number=1, repeat=3)):.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("time").add_argument("scans", type=Path, nargs="+")
    parts.add_parser("growth")
    parts.add_parser("picture").add_argument("seed", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        {"time": steps, "growth": growth, "picture": picture}[options.part](options, Path(name))
