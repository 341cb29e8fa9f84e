"""The figures of docs/arteries.md.

python -m scripts.benchmarks.arteries DATA [--only graphs|topbrain|crops|tilts|bullitt|time] [--masks FOLDER]

DATA holds artery_graphs, topbrain, topcow, bullitt and tof. Scans are segmented with the shipped model,
unless --masks has their masks already.
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from nibabel import Nifti1Image
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

import angiolift
from angiolift.arteries.namer import name_graph
from angiolift.arteries.training.heads import as_traced
from angiolift.arteries.training.traced import Traced, read_graphs
from angiolift.artery_values import ARTERIES, NOT_CEREBRAL, OTHER, VALUE_OF, values_of
from angiolift.io import Label, read_label, scan_name
from angiolift.measure import measure, name_arteries
from angiolift.measure.artery_courses import TRUNKS, artery_courses
from angiolift.measure.artery_table import measure_arteries
from angiolift.measure.naming import model_names
from angiolift.measure.tracing import Tracing, vessel_places
from scripts.benchmarks.timing import print_row

MAIN = values_of("ICA", "MCA", "ACA", "PCA", "VA", "BA")
COMMUNICATING = values_of("Acom", "Pcom")
CROP_MM = np.array(
    [[24, 12, 11], [24, 28, 11]]
)  # round the basilar tip: to the left, back and foot, and opposite


def edge_names(traced: Traced) -> tuple[np.ndarray, np.ndarray]:
    """The value of most of each straight edge, and its name as the graphs spell it."""
    scene = as_traced(traced)
    names = name_graph(scene.graph)
    steps = names.values if names else np.full(len(scene.line), NOT_CEREBRAL)
    values = np.array([np.bincount(steps[scene.line == line]).argmax() for line in range(len(traced.edges))])
    in_trunk = np.zeros(len(steps))
    for course in artery_courses(scene.graph, {value: steps == value for value in ARTERIES}).values():
        in_trunk[course.trunk_steps()] = 1
    spelt = []
    for value, share in zip(values, np.bincount(scene.line, in_trunk) / np.bincount(scene.line), strict=True):
        artery = ARTERIES.get(value, ARTERIES[NOT_CEREBRAL])
        spelt.append(
            artery.name.replace("CA", "1" if share > 0.5 else "2") if artery.kind in TRUNKS else artery.name
        )
    return values, np.array(spelt)


def graph_rows(data: Path, split: str = "test") -> None:
    graphs = read_graphs(data / "artery_graphs" / f"{split}.jsonl.gz")
    values, spelt = map(np.concatenate, zip(*map(edge_names, graphs), strict=True))
    true_values, true_names = (
        np.concatenate([getattr(g, key) for g in graphs]) for key in ("values", "names")
    )
    true_names = np.where(true_values == OTHER, ARTERIES[OTHER].name, true_names)
    for title, is_right, names in (
        (
            "by artery value",
            values == true_values,
            np.array([ARTERIES[v].name if v else "none" for v in true_values]),
        ),
        ("with M1, A1 and P1 apart", spelt == true_names, true_names),
    ):
        each = [f"{name} {is_right[names == name].mean():.1%}" for name in np.unique(names) if name != "none"]
        print_row(
            f"Edges of the {split} split, {title}", f"{is_right[names != 'none'].mean():.1%}", ", ".join(each)
        )


def named_rows(title: str, truths: Iterable[Nifti1Image]) -> None:
    """Each mask is named as a 0/1 mask. Dice is of the arteries that its label has."""
    dice, veins, seen, swapped = [], [], [], []
    for image in truths:
        true = np.asarray(name_arteries(image).dataobj)
        got = np.asarray(name_arteries(Nifti1Image((true > 0).view(np.uint8), image.affine)).dataobj)[
            true > 0
        ]
        true = true[true > 0]
        dice.append([dice_of(got == v, true == v) if v in true else np.nan for v in MAIN])
        veins += list(got[true == NOT_CEREBRAL] == NOT_CEREBRAL)
        seen += [(v in true, v in got) for v in COMMUNICATING]
        for right, left in (values_of(kind) for kind in ("ICA", "MCA", "PCA", "VA")):
            swapped += list((got == right + left - true)[np.isin(true, [right, left])])
    there, found = np.transpose(seen)
    print_row(f"{title}: mean Dice of the main arteries", f"{np.nanmean(dice):.3f}")
    if len(dice) > 1:
        each = [
            f"{ARTERIES[v].name} {np.nanmean(d):.2f}"
            for v, d in zip(MAIN, np.transpose(dice), strict=True)
            if np.isfinite(d).any()
        ]
        print_row("Each artery; the worst mask", ", ".join(each), f"{np.nanmean(dice, axis=1).min():.2f}")
        print_row("Vein voxels given 100", f"{np.mean(veins):.3f}")
        print_row(
            "Acom and Pcoms seen or not, balanced accuracy",
            f"{(found[there].mean() + (~found[~there]).mean()) / 2:.3f}",
        )
        print_row("Voxels of ICA, MCA, PCA and VA on the wrong side", f"{np.mean(swapped):.2%}")


def dice_of(one: np.ndarray, other: np.ndarray) -> float:
    return 2 * np.count_nonzero(one & other) / (np.count_nonzero(one) + np.count_nonzero(other))


def topbrain(data: Path) -> Iterator[Nifti1Image]:
    for path in sorted((data / "topbrain").glob("*.nii.gz")):
        label = read_label(path)
        yield Nifti1Image(label.axes.orient(label.voxels), label.axes.affine)


def cropped(image: Nifti1Image) -> Nifti1Image:
    basilar = np.argwhere(np.asarray(image.dataobj) == VALUE_OF["BA"])
    low, high = (basilar[basilar[:, 2].argmax()] + CROP_MM * [[-1], [1]] / image.header.get_zooms()).astype(
        int
    )
    return image.slicer[tuple(map(slice, low, high, strict=True))]


def tilted(image: Nifti1Image, rng: np.random.Generator) -> Nifti1Image:
    """By 25 degrees more, about any axis."""
    axis = rng.normal(size=3)
    turn = Rotation.from_rotvec(25 * axis / np.linalg.norm(axis), degrees=True).as_matrix()
    return Nifti1Image(np.asarray(image.dataobj), from_matvec(turn) @ image.affine)


def mask_of(scan: Path, masks: Path | None) -> Label:
    return read_label(masks / f"{scan_name(scan)}.nii.gz" if masks else angiolift.segment(scan))


def bullitt_rows(data: Path, masks: Path | None) -> None:
    rows = []
    for scan in sorted((data / "bullitt").glob("*/images/*.nii.gz")):
        mask = mask_of(scan, masks)
        true = read_label(scan.parents[1] / "labels" / scan.name, mask).vessels()
        cerebral = mask.vessels() & (np.asarray(name_arteries(mask).dataobj) != NOT_CEREBRAL)
        is_val = scan.parents[1].name == "val"
        rows.append(
            [
                is_val,
                true.sum(),
                *(x for one in (mask.vessels(), cerebral) for x in (dice_of(one, true), one.sum())),
            ]
        )
    is_val, true_volume, *columns = np.transpose(rows)
    print_row("Bullitt", "Dice on val", "Volume over the label's, on val", "r of volumes, on all")
    for title, dice, volume in (("All vessels", *columns[:2]), ("Cerebral arteries", *columns[2:])):
        figures = (
            dice[is_val > 0].mean(),
            (volume / true_volume)[is_val > 0].mean(),
            np.corrcoef(volume, true_volume)[0, 1],
        )
        print_row(title, *(f"{figure:.3f}" for figure in figures))


def time_rows(data: Path, masks: Path | None) -> None:
    print_row("CPU seconds", "measure", "Of which naming and the arteries' table", "Over the rest")
    scans = [data / "tof/dicom", *sorted(data.glob("bullitt/val/images/*"))[:1], *data.glob("icbm/images/*")]
    for scan in scans:
        mask, times = mask_of(scan, masks), []
        places = vessel_places(mask)
        for _ in range(4):
            tracing, start = Tracing(mask, places), time.process_time()
            measure_arteries(tracing, model_names(mask, places, tracing).values)
            named = time.process_time()
            measure(mask)
            times.append((time.process_time() - named, named - start))
        whole, naming = np.min(times, axis=0)
        print_row(scan_name(scan), f"{whole:.3f}", f"{naming:.3f}", f"{naming / (whole - naming):.0%}")


def crop_rows(data: Path) -> None:
    circle = read_label(data / "topcow/circle_names.nii.gz")
    named_rows("The TopCoW crop", [circle.on_grid(circle.voxels)])
    named_rows("TopBrain, cropped to the circle", map(cropped, topbrain(data)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--masks", type=Path)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    parts = {
        "graphs": lambda: graph_rows(options.data),
        "topbrain": lambda: named_rows("TopBrain", topbrain(options.data)),
        "crops": lambda: crop_rows(options.data),
        "tilts": lambda: named_rows("TopBrain, tilted", (tilted(one, rng) for one in topbrain(options.data))),
        "bullitt": lambda: bullitt_rows(options.data, options.masks),
        "time": lambda: time_rows(options.data, options.masks),
    }
    for name, part in parts.items():
        if options.only in name:
            part()
