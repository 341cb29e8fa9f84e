"""Naming, measuring and reporting on one head, and on the same head with ten times the voxels.

python -m scripts.benchmarks.growth
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from angiolift import name_arteries
from angiolift.comparison.costs import in_new_process, peak_bytes
from angiolift.io import Scan, read_scan
from angiolift.measure import measure
from angiolift.phantoms import head_phantom
from angiolift.report.scan_report import ScanReport
from scripts.benchmarks.timing import print_row, seconds

SPACINGS_MM = (0.8, 0.8 / 10 ** (1 / 3))
WORKS: dict[str, Callable[..., object]] = {
    "Name the arteries": lambda scan, mask, folder: name_arteries(mask),
    "Measure": lambda scan, mask, folder: measure(mask, scan),
    "Measure and report": lambda scan, mask, folder: ScanReport("", scan, mask, model="").save_page(
        folder / "a.html"
    ),
}


def cost(name: str, scan: Scan, marked: np.ndarray) -> tuple[float, float]:
    """Seconds, and the bytes for each voxel that the work adds to the scan and its mask."""
    with tempfile.TemporaryDirectory() as folder:

        def work() -> None:
            WORKS[name](scan, scan.on_grid(marked), Path(folder))

        used = peak_bytes(work)
        return seconds(work, 3), used / marked.size


if __name__ == "__main__":
    heads = [head_phantom(0, spacing=spacing) for spacing in SPACINGS_MM]
    print_row(
        "Work",
        *(f"{head.label.size / 1e6:.0f} million voxels, s" for head in heads),
        "Ratio",
        "Bytes a voxel",
    )
    for name in WORKS:
        (small, _), (large, used) = (
            in_new_process(cost, name, read_scan(head.scan()), head.label) for head in heads
        )
        print_row(name, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}", f"{used:.1f}")
