"""The figures of docs/measures.md. Run it from the top of the repository.

python -m scripts.benchmarks.findings shapes          errors on shapes with known answers
python -m scripts.benchmarks.findings detection       planted lesions, from scan to finding
python -m scripts.benchmarks.findings aneurisk DATA   real aneurysms
python -m scripts.benchmarks.findings healthy DATA    findings in healthy people
python -m scripts.benchmarks.findings growth          time against vessels, empty volume, solids and noise

DATA holds aneurisk, tof/dicom, icbm/{images,labels,unlabelled}, topcow/circle_scan.mha and bullitt/val.
aneurisk_sacs.csv has the centre and size of each tree's sacs, model-labelled from shaded views.
"""

import argparse
import csv
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from nibabel import Nifti1Image

from angiolift.errors import InputError
from angiolift.io import read_scan
from angiolift.measure import measure
from angiolift.measure.curves import unit
from angiolift.measure.finding import Finding
from angiolift.phantoms import Lesion, head_phantom
from angiolift.phantoms.sacs import SHAPES
from angiolift.phantoms.scanner import Protocol
from angiolift.pipeline.segmenter import Segmenter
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
    segmenter = Segmenter(options.model, force=True)
    planted, found, false = Counter[str](), Counter[str](), Counter[str]()
    errors, false_counts = defaultdict(list), []
    lesions = (
        {"stenoses": 0, "aneurysms": 0, "sacs": SHAPES} if options.sacs else {"stenoses": 3, "aneurysms": 2}
    )
    for seed in range(options.first_seed, options.first_seed + options.phantoms):
        spacing = SPACINGS[seed % len(SPACINGS)]
        protocol = Protocol.random(np.random.default_rng(seed), np.array(spacing)) if options.hard else None
        phantom = head_phantom(seed, spacing=spacing, protocol=protocol, **lesions)
        scan = phantom.scan()
        findings = measure(phantom.mask() if options.true_masks else segmenter(scan).mask, scan).findings
        for lesion in (lesion for lesion in phantom.lesions if options.sacs or counts(lesion, spacing)):
            hit = next((finding for finding in findings if points_to(finding, lesion)), None)
            planted[lesion.kind] += 1
            found[lesion.kind] += hit is not None
            if hit is None:
                print(
                    f"seed {seed}: missed a {lesion.kind} of {lesion.diameter_mm:.1f} mm",
                    np.round(lesion.position_ras_mm),
                )
            elif hit.kind == "bulge":
                errors["sac size, mm"].append(hit.size_mm - lesion.diameter_mm)
            elif hit.kind == "narrowing":
                errors["least diameter, mm"].append(hit.diameter_mm - lesion.diameter_mm)
                errors["percent narrowing"].append(
                    hit.percent - 100 * (1 - lesion.diameter_mm / lesion.vessel_diameter_mm)
                )
        wrong = [f for f in findings if not any(points_to(f, lesion) for lesion in phantom.lesions)]
        for finding in wrong:
            print(f"seed {seed}: false {finding}")
        false.update(finding.kind for finding in wrong)
        false_counts.append(len(wrong))
    for kind in planted:
        print(f"{kind}: {found[kind]} of {planted[kind]} found")
    print(f"all: {found.total() / planted.total():.1%}")
    print(f"false findings a scan: {np.mean(false_counts):.2f}, {dict(false)}, by scan {false_counts}")
    for name, values in errors.items():
        print(
            f"error of {name}: median, 90th percentile, worst",
            np.quantile(np.abs(values), (0.5, 0.9, 1)).round(2),
        )


def aneurisk(options: argparse.Namespace) -> None:
    sacs = defaultdict(list)
    with Path(__file__).with_name("aneurisk_sacs.csv").open() as file:
        for row in csv.DictReader(file):
            sacs[row["tree"]].append(([float(row[axis]) for axis in "xyz"], float(row["size_mm"])))
    hits, bulges, narrowings = [], 0, 0
    paths = sorted((options.data / "aneurisk").glob("*.nii.gz"))
    for path in paths:
        tree, findings = path.name.split(".")[0], measure(path).findings
        found = [finding for finding in findings if finding.kind == "bulge"]
        on_sac = [
            any(np.linalg.norm(f.position_ras_mm - at) <= size / 2 + 1 for at, size in sacs[tree])
            for f in found
        ]
        print(
            tree,
            *(
                f"{f.size_mm:.1f} mm{'' if on else ' (on no listed sac)'}"
                for f, on in zip(found, on_sac, strict=True)
            ),
        )
        hits += [any(on_sac)] if sacs[tree] else []
        bulges += len(found)
        narrowings += sum(finding.kind == "narrowing" for finding in findings)
    print(f"a bulge on a sac in {sum(hits)} of {len(hits)} listed trees")
    print(f"a tree: {bulges / len(paths):.2f} bulges, {narrowings / len(paths):.2f} narrowings")


def healthy(options: argparse.Namespace) -> None:
    segmenter, data = Segmenter(options.model), options.data
    icbm = [*data.glob("icbm/images/*"), *data.glob("icbm/unlabelled/*")]
    sets = {
        "fine scans": [data / "tof/dicom", data / "topcow/circle_scan.mha", *icbm],
        "1.5 mm scans": [*data.glob("bullitt/val/images/*")],
        "labels": [*data.glob("icbm/labels/*"), *data.glob("bullitt/val/labels/*")],
    }
    for name, paths in sets.items():
        kinds = Counter[str]()
        for path in sorted(paths):
            scan = None if name == "labels" else read_scan(path)
            for finding in measure(segmenter(scan).mask if scan else path, scan).findings:
                print(f"{path.name}: {finding}")
                kinds[finding.kind] += 1
        print(f"{len(paths)} {name}: {kinds.total() / len(paths):.2f} findings each, {dict(kinds)}")


def growth(options: argparse.Namespace) -> None:
    phantom = head_phantom(UNSEEN_SEEDS_FROM, spacing=0.8)
    noise = np.random.default_rng(0).random((100, 100, 100))
    cases = {
        "one head": phantom.label,
        "one head in 8 times the volume": np.pad(phantom.label, [(n // 2,) * 2 for n in phantom.label.shape]),
        "4 heads": np.tile(phantom.label, (2, 2, 1)),
        **{f"a solid cube of {side}": np.pad(np.ones((side,) * 3, bool), 1) for side in (78, 160)},
        **{f"{share:.0%} noise": noise < share for share in (0.1, 0.3, 0.6)},
    }
    for name, marked in cases.items():
        start, outcome = time.process_time(), "measured"
        try:
            measure(Nifti1Image(marked.view(np.uint8), phantom.affine))
        except InputError:
            outcome = "refused"
        print(f"{name}, {marked.sum():,} voxels marked: {outcome} in {time.process_time() - start:.2f} s")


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
    detect.add_argument("--sacs", action="store_true", help="lobed, long, giant and fork aneurysms")
    detect.set_defaults(run=detection)
    for run in aneurisk, healthy:
        real = commands.add_parser(run.__name__)
        real.add_argument("data", type=Path)
        real.set_defaults(run=run)
    arguments = parser.parse_args()
    arguments.run(arguments)
