"""The figures of docs/measures.md and docs/report.md. Run it from the top of the repository.

python -m scripts.benchmarks.findings shapes      errors on shapes with known answers
python -m scripts.benchmarks.findings detection   planted lesions, from scan to finding
python -m scripts.benchmarks.findings time SCAN...  measures and report, against reading and segmenting
python -m scripts.benchmarks.findings growth      time against vessels, and against empty volume
"""

import argparse
import tempfile
import time
import timeit
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from nibabel import Nifti1Image

from angiolift.io import load_scan
from angiolift.measure import measure
from angiolift.measure.curves import unit
from angiolift.measure.export import save_measures
from angiolift.measure.findings import Finding
from angiolift.phantoms import Lesion, head_phantom
from angiolift.phantoms.scanner import Protocol
from angiolift.pipeline.segmenter import Segmenter
from angiolift.report.scan_report import ScanReport
from tests.measure import shapes

SPACINGS = [(0.5, 0.5, 0.5), (0.4, 0.4, 0.7), (0.6, 0.6, 0.6), (0.8, 0.8, 0.8)]
UNSEEN_SEEDS_FROM = 900_000  # the rules were tuned on seeds below this
# A stenosis so tight that the mask breaks shows as a gap.
KINDS = {"stenosis": ("narrowing", "gap"), "aneurysm": ("bulge",)}


def known_shapes() -> Iterator[tuple[str, list[tuple[np.ndarray, float]]]]:
    for radius, direction in product((0.9, 2, 3.5), (shapes.OBLIQUE, (0, 0, 1))):
        yield "tubes", [(shapes.straight(60, direction), radius)]
    rng = np.random.default_rng(0)
    for direction in unit(rng.normal(size=(6, 3))):
        yield "short tubes", [(shapes.straight(rng.uniform(35, 50), direction), rng.uniform(1, 3))]
    for coil, pitch, radius in (10, 12, 1.5), (6, 8, 1), (8, 14, 2.5):
        yield "helices", [(shapes.helix(coil, pitch, turns=2), radius)]
    for angle, radii in (20, (2, 1.6, 1.6)), (35, (2, 2, 2)), (60, (2, 1.6, 1.2)), (90, (1, 2.5, 2.5)):
        yield "bifurcations", list(zip(shapes.fork(angle), radii, strict=True))


def shape_errors(options: argparse.Namespace) -> None:
    errors = defaultdict(list)
    for spacing, (name, tubes), flat in product(shapes.SPACINGS, known_shapes(), (False, True)):
        if flat and len(tubes) > 1:
            continue
        result = measure(shapes.draw(tubes, spacing, flat_ends=flat)).to_json()
        length = sum(shapes.length_of(axis) for axis, _ in tubes)
        true = np.sort([radius for _, radius in tubes])
        radii = np.sort([branch["mean_radius_mm"] for branch in result["branches"]])
        errors[f"{name}, length, %"].append(100 * abs(result["length_mm"] / length - 1))
        errors[f"{name}, radius, %"].append(100 * abs(radii / true - 1).max())
        errors[f"{name}, radius, voxels"].append(abs(radii - true).max() / min(spacing))
    axis = shapes.straight(70)
    for spacing, percent, (radius, half) in product(shapes.SPACINGS, (50, 60, 70), ((2, 4), (3, 8))):
        mask = shapes.draw([(axis, shapes.changed(axis, radius, -percent, half))], spacing, margin=-1)
        (finding,) = measure(mask).findings
        errors["narrowings, points"].append(abs(finding.percent - percent))
    for name, values in sorted(errors.items()):
        print(f"{name}: median {np.median(values):.2f}, at most {max(values):.2f}, of {len(values)}")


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
    errors, false_counts = [], []
    for seed in range(options.first_seed, options.first_seed + options.phantoms):
        spacing = SPACINGS[seed % len(SPACINGS)]
        protocol = Protocol.random(np.random.default_rng(seed), np.array(spacing)) if options.hard else None
        phantom = head_phantom(seed, spacing=spacing, stenoses=3, aneurysms=2, protocol=protocol)
        findings = measure(phantom.mask() if options.true_masks else segmenter(phantom.scan()).mask).findings
        for lesion in (lesion for lesion in phantom.lesions if counts(lesion, spacing)):
            hit = next((finding for finding in findings if points_to(finding, lesion)), None)
            planted[lesion.kind] += 1
            found[lesion.kind] += hit is not None
            if hit and hit.kind == "narrowing":
                errors.append(abs(hit.percent - 100 * (1 - lesion.diameter_mm / lesion.vessel_diameter_mm)))
        wrong = [f.kind for f in findings if not any(points_to(f, lesion) for lesion in phantom.lesions)]
        false.update(wrong)
        false_counts.append(len(wrong))
    for kind in KINDS:
        print(f"{kind}: {found[kind]} of {planted[kind]} found")
    print(f"both: {found.total() / planted.total():.1%}")
    print(f"false findings a scan: {np.mean(false_counts):.2f}, {dict(false)}, by scan {false_counts}")
    if errors:
        print(f"error of percent narrowing: median {np.median(errors):.1f} points, at most {max(errors):.1f}")


def timing(options: argparse.Namespace) -> None:
    segmenter = Segmenter(options.model, device="cpu")
    for path in options.scans:
        scan = load_scan(path)
        reporting = cpu_seconds(partial(report, scan, segmenter(scan).mask))
        segmenting = cpu_seconds(partial(segmenter, path))
        print(
            f"{path}: read and segment {segmenting:.2f} s, measure and report {reporting:.2f} s, "
            f"ratio {reporting / segmenting:.1f}"
        )


def growth(options: argparse.Namespace) -> None:
    phantom = head_phantom(UNSEEN_SEEDS_FROM, spacing=0.8)
    margins = [(size // 2,) * 2 for size in phantom.label.shape]
    cases: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "one head": np.asarray,
        "one head in 8 times the volume": partial(np.pad, pad_width=margins),
        "4 heads": partial(np.tile, reps=(2, 2, 1)),
    }
    for name, enlarge in cases.items():
        scan, mask = (Nifti1Image(enlarge(i.dataobj), i.affine) for i in (phantom.scan(), phantom.mask()))
        print(
            f"{name}, {mask.dataobj.size:,} voxels: measure {cpu_seconds(partial(measure, mask)):.2f} s, "
            f"measure and report {cpu_seconds(partial(report, scan, mask)):.2f} s"
        )


def report(scan: Nifti1Image, mask: Nifti1Image) -> None:
    with tempfile.TemporaryDirectory() as folder:
        made = ScanReport("scan", scan, mask, model="")
        save_measures(made.measures, Path(folder, "measures.json"))
        made.save_thumbnail(Path(folder, "thumbnail.jpg"))
        made.save_page(Path(folder, "page.html"))


def cpu_seconds(work: Callable[[], object]) -> float:
    return float(np.median(timeit.repeat(work, timer=time.process_time, number=1, repeat=3)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", help="a run folder (default: the shipped weights)")
    commands = parser.add_subparsers(required=True)
    commands.add_parser("shapes").set_defaults(run=shape_errors)
    commands.add_parser("growth").set_defaults(run=growth)
    detect = commands.add_parser("detection")
    detect.add_argument("--phantoms", type=int, default=24)
    detect.add_argument("--first-seed", type=int, default=UNSEEN_SEEDS_FROM)
    detect.add_argument("--true-masks", action="store_true", help="measure the labels, not a segmentation")
    detect.add_argument("--hard", action="store_true", help="random noise, blur, fat and clipping")
    detect.set_defaults(run=detection)
    clock = commands.add_parser("time")
    clock.add_argument("scans", type=Path, nargs="+")
    clock.set_defaults(run=timing)
    arguments = parser.parse_args()
    arguments.run(arguments)
