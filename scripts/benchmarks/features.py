"""The time of each feature on each scan, beside segmenting it, in one run.

python -m scripts.benchmarks.features SCAN... [--only TEXT]

All but phantom making start from the scan and its mask in memory. Reading and writing stand beside SimpleITK.
"""

import argparse
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from nibabel import Nifti1Image

from angiolift import name_arteries, segment
from angiolift.evaluation.metrics import score
from angiolift.io import VIEW_AXES, Scan, read_scan, save_mask, scan_name
from angiolift.measure import measure
from angiolift.painting.lifting import brightest_of
from angiolift.painting.pictures import picture_paths, save_mips
from angiolift.phantoms import head_phantom, neck_phantom
from angiolift.phantoms.stream import SCANS_PER_SCENE, SCENES_IN_TURN, PhantomStream
from angiolift.report.scan_report import ScanReport
from scripts.benchmarks.timing import print_row, quietly, seconds, seconds_each
from tests.io.builders import dicom_slices, write_dicom

Works = dict[str, list[Callable[[], object]]]  # Ours, and a peer's where there is one.
FORMATS = (".nii", ".nii.gz", ".nrrd", ".mha")


def file_works(scan: Scan, mask: Nifti1Image, work: Path) -> Works:
    works: Works = {}
    theirs = sitk.GetImageFromArray(np.asarray(mask.dataobj).T)
    for suffix in FORMATS:
        # Asked for a.nii.gz, ITK reads a.nii if that lies beside it.
        save_mask(scan.on_grid(scan.voxels), path := work / f"scan{len(suffix)}{suffix}", scan=scan)
        works[f"Read {suffix}"] = [partial(read_scan, path), partial(sitk.ReadImage, path)]
    for suffix in FORMATS:
        works[f"Write {suffix}"] = [
            partial(save_mask, mask, work / f"ours{suffix}", scan=scan, overwrite=True),
            partial(sitk.WriteImage, theirs, work / f"theirs{suffix}", useCompression=True),
        ]
    dicom = write_dicom(work / "dicom", dicom_slices(scan.voxels.astype(np.int16), scan.affine))
    with zipfile.ZipFile(work / "dicom.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in dicom.iterdir():
            archive.write(path, path.name)
    series = read_scan(dicom)
    return works | {
        "Read DICOM": [
            partial(read_scan, dicom),
            lambda: sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(dicom))),
        ],
        "Read zipped DICOM": [partial(read_scan, work / "dicom.zip")],
        "Write DICOM SEG": [partial(save_mask, mask, work / "seg.dcm", scan=series, overwrite=True)],
    }


def mask_works(scan: Scan, mask: Nifti1Image, work: Path) -> Works:
    marked, axes = np.asarray(mask.dataobj) > 0, scan.axes
    z, y, x = (axes.orient(marked).any(axis) for axis in VIEW_AXES.values())
    crossings = x[None] & y[:, None] & z[:, :, None]
    return {
        "Score a mask": [partial(score, marked, np.roll(marked, 1, 0), scan.affine)],
        "Name the arteries": [partial(name_arteries, mask)],
        "Measure": [partial(measure, mask)],
        "Measure and report": [lambda: ScanReport("", scan, mask, model="").save_page(work / "page.html")],
        "Write MIPs to paint": [partial(save_mips, scan, picture_paths(work, "scan"))],
        "Lift painted MIPs": [partial(brightest_of, crossings, axes.orient(scan.voxels), axes.spacing)],
    }


def column(path: Path, only: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name, quietly():
        scan = read_scan(path)
        given = (scan, segment(scan), Path(name))
        works = {"Segment": [partial(segment, scan)], **file_works(*given), **mask_works(*given)}
        times = {name: seconds_each(pair, 3) for name, pair in works.items() if only in name}
    return {
        name: f"{ours:.3f}" + "".join(f" ({t:.3f})" for t in peer) for name, (ours, *peer) in times.items()
    }


def phantom_rows() -> None:
    count, stream = SCANS_PER_SCENE * SCENES_IN_TURN, PhantomStream(1)
    print_row("A head phantom", f"{seconds(partial(head_phantom, 1), 1):.2f}")
    print_row("A neck phantom", f"{seconds(partial(neck_phantom, 1), 3):.2f}")
    cubes = seconds(lambda: [stream.sample(index).label.any() for index in range(count)], 1)
    print_row("A training sample", f"{cubes / count:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path, nargs="+")
    parser.add_argument("--only", default="", help="the rows whose name holds this text")
    options = parser.parse_args()
    columns = [column(path, options.only) for path in options.scans]
    print_row("Seconds (SimpleITK)", *map(scan_name, options.scans))
    for feature in columns[0]:
        print_row(feature, *(cells[feature] for cells in columns))
    if options.only in "phantom":
        phantom_rows()
