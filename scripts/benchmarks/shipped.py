"""Every accuracy figure of the model card.

python -m scripts.benchmarks.shipped DATA [--model RUN] [--phantoms 40] [--other-scans FILE...] [--brief]

DATA holds bullitt/val/{images,labels}, icbm/{images,labels,unlabelled}, topcow/circle_scan.mha and tof/dicom.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel import Nifti1Image
from nibabel.affines import apply_affine, voxel_sizes
from scipy import ndimage
from scipy.linalg import null_space

from angiolift.io import load_scan, read_label, read_scan, voxels
from angiolift.measure import measure
from angiolift.phantoms import Lesion, Phantom, head_phantom
from angiolift.phantoms.scanner import Protocol
from angiolift.pipeline.levels import measure_levels
from angiolift.pipeline.segmenter import Segmenter
from scripts.benchmarks.exports import EXPORTS

SPACINGS = [(0.4, 0.4, 0.7), (0.5, 0.5, 0.5), (0.3, 0.3, 0.6), (0.8, 0.8, 0.8), (1.0, 1.0, 1.2)]
PHANTOM_MM = np.array([100, 90, 70])
CROPS_MM = (16, 30)
KEPT_SHARE = 0.8  # Of an aneurysm's sac.
SCALP_MM = 10
PCOM = np.s_[40:55, 56:88]  # The thin right one of topcow/circle_scan.mha, and nothing that bypasses it.

Figures = Iterator[tuple[str, str]]


def dice(first: np.ndarray, second: np.ndarray) -> float:
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(first & second) / total


def mask_of(segmenter: Segmenter, scan: Nifti1Image) -> np.ndarray:
    return voxels(segmenter(scan).mask) > 0


def score_set(segmenter: Segmenter, folder: Path) -> np.recarray:
    rows = []
    for path in sorted((folder / "images").iterdir()):
        scan = read_scan(path)
        label = read_label(folder / "labels" / path.name, scan).vessels()
        result = segmenter(scan)
        mask = voxels(result.mask) > 0
        rows.append((dice(mask, label), mask[label].mean(), mask.mean(), bool(result.warnings)))
    return np.rec.fromrecords(rows, formats="f8,f8,f8,?", names="dice,found,share,flagged")


def labelled_sets(segmenter: Segmenter, data: Path) -> Figures:
    for name in ("bullitt/val", "icbm"):
        scans = score_set(segmenter, data / name)
        yield f"{name}: Dice", f"{scans.dice.mean():.3f} ({scans.dice.min():.3f} to {scans.dice.max():.3f})"
        yield f"{name}: labelled voxels found", f"{scans.found.mean():.1%}"
        yield f"{name}: mask's share of the volume", f"{scans.share.mean():.2%}"
        yield f"{name}: scans with a warning", f"{scans.flagged.sum()} of {len(scans)}"


def exported(segmenter: Segmenter, scans: list[Nifti1Image], name: str) -> Figures:
    """The Dice of each export's mask with that of the untouched scan."""
    masks = [mask_of(segmenter, scan) for scan in scans]
    for export, change in EXPORTS.items():
        results = [segmenter(Nifti1Image(change(voxels(s).astype(np.float32)), s.affine)) for s in scans]
        scores = [dice(voxels(result.mask) > 0, mask) for result, mask in zip(results, masks, strict=True)]
        refused = sum("not an MR angiogram" in "".join(result.warnings) for result in results)
        warned = sum(bool(result.warnings) for result in results)
        yield f"{name}: {export}", f"{np.mean(scores):.3f}; {refused} refused, {warned} with a warning"


def scalp_share(values: np.ndarray, mask: np.ndarray, spacing: np.ndarray) -> float:
    """Of an RAS mask, the share near the skin."""
    coarse = ndimage.gaussian_filter(values[::3, ::3, ::3].astype(np.float32), 1)
    tissue = np.pad(coarse > 0.45 * np.median(coarse[coarse > coarse.mean()]), 4, "edge")
    head = ndimage.binary_closing(tissue, iterations=3)[4:-4, 4:-4, 4:-4]
    head = ndimage.binary_fill_holes(head, ndimage.generate_binary_structure(2, 1)[..., None])
    depth = ndimage.distance_transform_edt(head, 3 * spacing)
    return float((depth[tuple(np.argwhere(mask).T // 3)] < SCALP_MM).mean())


def whole_scans(segmenter: Segmenter, data: Path) -> Figures:
    for path in sorted([*(data / "icbm/images").iterdir(), *(data / "icbm/unlabelled").iterdir()]):
        scan = nib.as_closest_canonical(load_scan(path))
        result = segmenter(scan)
        mask = voxels(result.mask) > 0
        share = scalp_share(voxels(scan), mask, voxel_sizes(scan.affine))
        pieces = ndimage.label(mask, np.ones((3, 3, 3)))[1]
        yield path.name, f"{share:.3f} near the skin, {pieces} pieces, {len(result.warnings)} warnings"


def crosses_the_pcom(segmenter: Segmenter, data: Path) -> bool:
    pieces, _ = ndimage.label(
        mask_of(segmenter, load_scan(data / "topcow/circle_scan.mha"))[PCOM], np.ones((3, 3, 3))
    )
    return bool(set(pieces[:, 0].flat) & set(pieces[:, -1].flat) - {0})


def tree(mask: np.ndarray, affine: np.ndarray) -> Figures:
    pieces, count = ndimage.label(mask, np.ones((3, 3, 3)))
    largest = np.isin(pieces, np.argsort(-np.bincount(pieces[mask]))[:10]) & mask
    yield "tof: share in the ten largest pieces", f"{largest.sum() / mask.sum():.1%}, of {count} pieces"
    for name, part in (("all", mask), ("the ten largest pieces", largest)):
        length = measure(Nifti1Image(part.view(np.uint8), affine)).totals()["length_mm"]
        yield f"tof: centreline of {name}", f"{length:.0f} mm"


def self_agreement(segmenter: Segmenter, scan: Nifti1Image, mask: np.ndarray) -> Figures:
    values, affine = voxels(scan), scan.affine
    order = np.array([[2, -1], [0, 1], [1, -1]])
    turned = nib.as_closest_canonical(segmenter(scan.as_reoriented(order)).mask)
    yield "tof: Dice after another axis order", f"{dice(voxels(turned) > 0, mask):.3f}"
    scaled = mask_of(segmenter, Nifti1Image(values * np.float32(37.3) + 500, affine))
    yield "tof: Dice after another scale and offset", f"{dice(scaled, mask):.3f}"

    spacing, centres = voxel_sizes(affine), list(carotid_points(mask))
    for side in CROPS_MM:
        half = np.rint(side / spacing / 2).astype(int)
        boxes = [
            tuple(map(slice, np.maximum(centre - half, 0), centre + half, strict=True)) for centre in centres
        ]
        scores = [dice(mask_of(segmenter, scan.slicer[box]), mask[box]) for box in boxes]
        yield (
            f"tof: Dice in {len(boxes)} carotid crops of {side} mm",
            f"{min(scores):.3f} to {max(scores):.3f}",
        )

    brain = brain_of(values, spacing)
    stripped = mask_of(segmenter, Nifti1Image(values * brain, affine))
    yield "tof: Dice with all but the brain zeroed", f"{dice(stripped & brain, mask & brain):.3f}"

    coarse = mask_of(segmenter, Nifti1Image(halved(values), affine @ np.diag([2, 2, 1, 1])))
    reduced = halved(mask) >= 0.5
    yield "tof: Dice at half resolution, on the coarse grid", f"{dice(coarse, reduced):.3f}"
    found, best = (dice(small.repeat(2, 0).repeat(2, 1), mask) for small in (coarse, reduced))
    yield "tof: Dice at half resolution, on the fine grid", f"{found:.3f}, of a possible {best:.3f}"
    sampled = mask_of(segmenter, scan.slicer[::2, ::2])
    yield "tof: Dice at half resolution, every other voxel", f"{dice(sampled, mask[::2, ::2]):.3f}"


def halved(volume: np.ndarray) -> np.ndarray:
    return np.stack([volume[x::2, y::2] for x in (0, 1) for y in (0, 1)]).mean(axis=0, dtype=np.float32)


def carotid_points(mask: np.ndarray) -> Iterator[np.ndarray]:
    """Where the mask is thickest, on each side and in each of the three lower fifths of an RAS head."""
    thickness = ndimage.uniform_filter(mask[::2, ::2].astype(np.float32), (7, 7, 7))
    width, height = len(thickness) // 2, mask.shape[2] // 5
    for x in (0, width):
        for z in (0, height, 2 * height):
            part = thickness[x : x + width, :, z : z + height]
            yield np.add(np.unravel_index(part.argmax(), part.shape), (x, 0, z)) * (2, 2, 1)


def brain_of(values: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The largest lump of tissue that an opening by 6 mm leaves, with its holes and clefts closed."""
    step = np.rint(1.5 / spacing).astype(int)
    tissue = values[:: step[0], :: step[1], :: step[2]] > 0.6 * measure_levels(values).tissue

    def depth(region: np.ndarray) -> np.ndarray:
        return ndimage.distance_transform_edt(region, spacing * step)

    cores, _ = ndimage.label(depth(tissue) > 6)
    brain = depth(depth(cores != np.bincount(cores[cores > 0]).argmax()) < 22) > 15
    return brain[np.ix_(*(np.arange(size) // by for size, by in zip(values.shape, step, strict=True)))]


def sac_share(phantom: Phantom, mask: np.ndarray, lesion: Lesion) -> float:
    """The share of an aneurysm's voxels that the mask holds."""
    labelled = np.argwhere(phantom.label)
    distance = np.linalg.norm(apply_affine(phantom.affine, labelled) - lesion.position_ras_mm, axis=1)
    return float(mask[tuple(labelled[distance <= lesion.diameter_mm / 2].T)].mean())


def lumen_diameter(mask: np.ndarray, affine: np.ndarray, lesion: Lesion) -> float:
    """Of the circle with the area of the mask's cross-section, within the healthy vessel's width."""
    step = lesion.vessel_diameter_mm / 80
    plane = np.mgrid[-50:51, -50:51].reshape(2, -1).T
    disc = plane[np.linalg.norm(plane, axis=1) <= 50] * step
    points = lesion.position_ras_mm + disc @ null_space([lesion.heading]).T
    inside = ndimage.map_coordinates(mask, apply_affine(np.linalg.inv(affine), points).T, order=0)
    return float(2 * step * np.sqrt(inside.sum() / np.pi))


def lesions(segmenter: Segmenter, count: int) -> Figures:
    """On whole trees with the named arteries, which training never shows, under random protocols."""
    shares, errors, scores, flagged = [], [], [], 0
    for seed in range(count):
        spacing = np.array(SPACINGS[seed % len(SPACINGS)])
        protocol = Protocol.random(np.random.default_rng(seed), spacing)
        shape = np.rint(PHANTOM_MM / spacing)
        phantom = head_phantom(seed, spacing=spacing, shape=shape, stenoses=2, aneurysms=3, protocol=protocol)
        result = segmenter(phantom.scan())
        mask = voxels(result.mask) > 0
        scores.append(dice(mask, phantom.label))
        flagged += bool(result.warnings)
        for lesion in phantom.lesions:
            if lesion.kind == "aneurysm":
                shares.append(sac_share(phantom, mask, lesion))
            else:
                error = lumen_diameter(mask, phantom.affine, lesion) - lesion.diameter_mm
                errors.append(error / spacing.prod() ** (1 / 3))
    kept, right = np.array(shares) >= KEPT_SHARE, np.abs(errors) <= 1
    yield "phantoms: Dice", f"{np.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})"
    yield "phantoms: scans with a warning", f"{flagged} of {count}"
    yield "phantoms: aneurysms kept", f"{kept.sum()} of {len(kept)}, {kept.mean():.1%}"
    yield "phantoms: stenoses right within a voxel", f"{right.sum()} of {len(right)}"
    yield (
        "phantoms: their error, in voxels",
        f"mean {np.mean(errors):+.2f}, at most {np.abs(errors).max():.2f}",
    )


def whole_heads(segmenter: Segmenter, count: int) -> Figures:
    """With all their scalp and face, which the boxes of `lesions` leave out."""
    spacing, scores = np.full(3, 0.9), []
    for seed in range(count):
        protocol = Protocol.random(np.random.default_rng(seed), spacing)
        phantom = head_phantom(seed, spacing=spacing, protocol=protocol)
        scores.append(dice(mask_of(segmenter, phantom.scan()), phantom.label))
    yield f"{count} whole heads: Dice", f"{np.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})"


def without_vessels(segmenter: Segmenter, other_scans: list[Path]) -> Figures:
    rng, shape = np.random.default_rng(0), (128, 128, 96)
    noises = {
        "Gaussian noise": rng.normal(100, 20, shape),
        "uniform noise": rng.uniform(0, 255, shape),
        "Rayleigh noise": rng.rayleigh(10, shape),
        "smoothed noise": ndimage.gaussian_filter(rng.normal(100, 20, shape), 1),
    }
    scans = {name: Nifti1Image(noise, np.diag([0.6, 0.6, 0.6, 1])) for name, noise in noises.items()}
    for seed, spacing in enumerate((0.6, 1.0, 1.5)):
        scans[f"head with no vessel, {spacing} mm"] = head_phantom(
            seed, spacing=spacing, vessels=False
        ).scan()
    scans |= {path.name: load_scan(path) for path in other_scans}
    for name, scan in scans.items():
        result = segmenter(scan)
        yield name, f"{voxels(result.mask).mean():.4%} marked; {' / '.join(result.warnings) or 'NO WARNING'}"


def figures(options: argparse.Namespace) -> Figures:
    segmenter = Segmenter(options.model, device="cpu", force=True)
    yield from labelled_sets(segmenter, options.data)
    yield from whole_scans(segmenter, options.data)
    yield "topcow: the thin Pcom", "whole" if crosses_the_pcom(segmenter, options.data) else "broken"
    bullitt = sorted((options.data / "bullitt/val/images").iterdir())
    yield from exported(
        segmenter, [nib.as_closest_canonical(load_scan(path)) for path in bullitt], "bullitt/val"
    )
    if options.brief:
        return
    scan = nib.as_closest_canonical(load_scan(options.data / "tof" / "dicom"))
    result = segmenter(scan)
    mask = voxels(result.mask) > 0
    yield "tof: warnings", str(len(result.warnings))
    yield from tree(mask, scan.affine)
    yield from exported(segmenter, [scan], "tof")
    yield from self_agreement(segmenter, scan, mask)
    yield from without_vessels(segmenter, options.other_scans)
    yield from lesions(segmenter, options.phantoms)
    yield from whole_heads(segmenter, options.phantoms // 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", help="a run folder (default: the shipped weights)")
    parser.add_argument("--phantoms", type=int, default=40, help="how many heads with lesions")
    parser.add_argument("--other-scans", nargs="*", type=Path, default=[], help="which are not angiograms")
    parser.add_argument("--brief", action="store_true", help="only the real scans that no model has seen")
    for name, value in figures(parser.parse_args()):
        print(f"{name:56}{value}", flush=True)


if __name__ == "__main__":
    main()
