"""How many planted lesions are found from scan to finding, and how long measures and a report take.

python scripts/benchmarks/findings.py detection [--phantoms 30] [--true-masks]
python scripts/benchmarks/findings.py time SCAN...
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from angiolift.io import load_scan
from angiolift.measure import measure
from angiolift.measure.export import save_measures
from angiolift.measure.findings import Finding
from angiolift.phantoms import Lesion, head_phantom
from angiolift.pipeline.segmenter import Segmenter
from angiolift.report.scan_report import ScanReport

SPACINGS = [(0.5, 0.5, 0.5), (0.4, 0.4, 0.7), (0.6, 0.6, 0.6), (0.8, 0.8, 0.8)]
UNSEEN_SEEDS_FROM = 900_000  # the rules were tuned on seeds below this
# A stenosis so tight that the mask breaks shows as a gap.
KINDS = {"stenosis": ("narrowing", "gap"), "aneurysm": ("bulge",)}


def points_to(finding: Finding, lesion: Lesion) -> bool:
    distance = np.linalg.norm(finding.position_ras_mm - lesion.position_ras_mm)
    return finding.kind in KINDS[lesion.kind] and distance <= max(
        lesion.vessel_diameter_mm, lesion.diameter_mm
    )


def counts(lesion: Lesion, spacing: tuple[float, ...]) -> bool:
    """In a vessel four or more voxels wide along every axis and, for a stenosis, of 50% or more."""
    wide = lesion.vessel_diameter_mm >= 4 * max(spacing)
    return wide and (lesion.kind == "aneurysm" or lesion.diameter_mm <= lesion.vessel_diameter_mm / 2)


def detection(options: argparse.Namespace) -> None:
    segmenter = Segmenter(options.model)
    planted, found, false = Counter[str](), Counter[str](), Counter[str]()
    errors, most_false = [], 0
    for seed in range(options.first_seed, options.first_seed + options.phantoms):
        spacing = SPACINGS[seed % len(SPACINGS)]
        phantom = head_phantom(seed, spacing=spacing, stenoses=2, aneurysms=2)
        findings = measure(phantom.mask() if options.true_masks else segmenter(phantom.scan()).mask).findings
        for lesion in (lesion for lesion in phantom.lesions if counts(lesion, spacing)):
            hit = next((finding for finding in findings if points_to(finding, lesion)), None)
            planted[lesion.kind] += 1
            found[lesion.kind] += hit is not None
            if hit and hit.kind == "narrowing":
                errors.append(abs(hit.percent - 100 * (1 - lesion.diameter_mm / lesion.vessel_diameter_mm)))
        wrong = [f.kind for f in findings if not any(points_to(f, lesion) for lesion in phantom.lesions)]
        false.update(wrong)
        most_false = max(most_false, len(wrong))
    for kind in KINDS:
        print(f"{kind}: {found[kind]} of {planted[kind]} found")
    print(f"both: {found.total() / planted.total():.1%}")
    print(
        f"false findings a scan: {false.total() / options.phantoms:.2f}, at most {most_false}; {dict(false)}"
    )
    if errors:
        print(f"error of percent narrowing: median {np.median(errors):.1f} points, at most {max(errors):.1f}")


def timing(options: argparse.Namespace) -> None:
    segmenter = Segmenter(options.model)
    for path in options.scans:
        segmenting, reporting = time_one(path, segmenter)
        print(
            f"{path}: read and segment {segmenting:.2f} s, measure and report {reporting:.2f} s, "
            f"ratio {reporting / segmenting:.1f}"
        )


def time_one(path: Path, segmenter: Segmenter) -> tuple[float, float]:
    scan = load_scan(path)
    mask = segmenter(scan).mask

    def report() -> None:
        with tempfile.TemporaryDirectory() as folder:
            made = ScanReport(path.name, scan, mask, model="")
            save_measures(made.measures, Path(folder, "measures.json"))
            made.save_picture(Path(folder, "thumbnail.jpg"), side=220, views=2)
            made.save_page(Path(folder, "page.html"))

    return median_seconds(lambda: segmenter(load_scan(path))), median_seconds(report)


def median_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", help="a run folder (default: the shipped weights)")
    commands = parser.add_subparsers(required=True)
    detect = commands.add_parser("detection")
    detect.add_argument("--phantoms", type=int, default=30)
    detect.add_argument("--first-seed", type=int, default=UNSEEN_SEEDS_FROM)
    detect.add_argument("--true-masks", action="store_true", help="measure the labels, not a segmentation")
    detect.set_defaults(run=detection)
    clock = commands.add_parser("time")
    clock.add_argument("scans", type=Path, nargs="+")
    clock.set_defaults(run=timing)
    arguments = parser.parse_args()
    arguments.run(arguments)
