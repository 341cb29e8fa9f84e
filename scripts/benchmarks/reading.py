"""Time reading one scan in each format, against SimpleITK.

python -m scripts.benchmarks.reading DICOM_FOLDER
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pydicom
import SimpleITK as sitk
from pydicom.uid import JPEGLSLossless, RLELossless

from angiolift.io import list_scans, read_scan

_REPEATS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=Path, help="a folder with one uncompressed DICOM series")
    parser.add_argument("--cpu", action="store_true", help="take CPU time, on a busy machine")
    options = parser.parse_args()
    best = partial(_best_seconds, time.process_time if options.cpu else time.perf_counter)
    print("| Format | angiolift, s | SimpleITK, s | Ratio |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for name, path in _in_each_format(options.series, Path(folder)):
            ours, theirs = best(partial(read_scan, path)), best(partial(_read_with_itk, path))
            print(f"| {name} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.2f} |", flush=True)
    print(f"\nListing the series takes {best(partial(list_scans, options.series)):.3f} s.")


def _in_each_format(series: Path, folder: Path) -> Iterator[tuple[str, Path]]:
    yield "DICOM", series
    for name, syntax in ("JPEG-LS", JPEGLSLossless), ("RLE", RLELossless):
        (folder / name).mkdir()
        for file in series.iterdir():
            image = pydicom.dcmread(file)
            image.compress(syntax)
            image.save_as(folder / name / file.name)
        yield f"DICOM, {name}", folder / name
    image = _itk_image(series)
    # Asked for a.nii.gz, ITK reads a.nii if that lies beside it.
    for name, suffix in ("plain", ".nii"), ("zipped", ".nii.gz"):
        sitk.WriteImage(image, path := folder / f"{name}{suffix}")
        yield suffix, path
    for suffix in ".nrrd", ".mha":
        for is_compressed in False, True:
            sitk.WriteImage(image, path := folder / f"scan{suffix}", is_compressed)
            yield suffix + ", compressed" * is_compressed, path


def _itk_image(path: Path) -> sitk.Image:
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else path)


def _read_with_itk(path: Path) -> None:
    sitk.GetArrayViewFromImage(_itk_image(path))


def _best_seconds(clock: Callable[[], float], work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(_REPEATS):
        start = clock()
        work()
        seconds.append(clock() - start)
    return min(seconds)


if __name__ == "__main__":
    main()
