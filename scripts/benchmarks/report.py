"""Make docs/images/report.png from `angiolift demo`. Run it from the top of the repository.

python -m scripts.benchmarks.report SEED
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from scripts.benchmarks.timing import command

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    seed = parser.parse_args().seed
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        command("demo", "--seed", seed, "--output", folder)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(offline=True, viewport={"width": 1280, "height": 800})
        page.goto((Path(folder) / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        bottom = page.locator(".place").first.evaluate("card => card.getBoundingClientRect().bottom")
        clip = {"x": 0, "y": 0, "width": 1280, "height": bottom + 10}
        page.screenshot(path="docs/images/report.png", full_page=True, clip=clip)  # type: ignore[arg-type]
