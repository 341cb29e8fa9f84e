"""Segment the vessels in one scan, or in every scan of a folder."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from angiolift.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scan", type=Path, metavar="SCAN|FOLDER", help="an image file, DICOM, or a cohort")
    parser.add_argument(
        "--output",
        "-o",
        type=Path,
        required=True,
        help="a mask (.nii.gz, .nii, .nrrd, .mha, or .dcm for DICOM SEG); else a folder, for a cohort",
    )
    parser.add_argument("--model", metavar="RUN", help="a training run (default: the shipped weights)")
    parser.add_argument("--device", help="cpu, cuda, cuda:1... (default: CUDA where there is one)")
    parser.add_argument("--series", type=int, metavar="N", help="which volume of a DICOM study to read")
    parser.add_argument("--threshold", type=float, default=0.5, help="lower finds more (default: 0.5)")
    parser.add_argument("--probabilities", action="store_true", help="also write NAME_probabilities.nii.gz")
    parser.add_argument("--overwrite", action="store_true", help="replace outputs that exist")


def run(options: Namespace) -> None:
    from angiolift.io import MASK_SUFFIXES, image_suffix

    suffix = image_suffix(options.output)
    if suffix and suffix not in MASK_SUFFIXES and not options.output.is_dir():
        raise InputError(f"{options.output}: masks are written as {', '.join(MASK_SUFFIXES)}; choose one")
    (_segment_one if suffix in MASK_SUFFIXES else _segment_cohort)(options)


def _segment_one(options: Namespace) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from angiolift.io import check_output, load_scan
    from angiolift.ranks import rank

    if rank():
        return
    with ThreadPoolExecutor(1) as reader:  # Importing torch takes longer than reading most scans.
        reading = reader.submit(load_scan, options.scan, series=options.series)
        from angiolift.cohort.masks import output_paths, save_segmentation
        from angiolift.pipeline.segmenter import Segmenter

        segmenter = Segmenter(options.model, device=options.device, threshold=options.threshold)
        scan = reading.result()
    paths = output_paths(options.output, probabilities=options.probabilities)
    for path in paths:
        check_output(path, scan=scan, overwrite=options.overwrite)
    for note in scan.extra["notes"]:
        print(f"{options.scan}: {note}")
    result = segmenter(scan, probabilities=options.probabilities)
    save_segmentation(result, paths, scan, overwrite=options.overwrite)
    for warning in result.warnings:
        print(f"warning: {options.scan}: {warning}", file=sys.stderr)
    model = segmenter.model
    print(f"Wrote {' and '.join(map(str, paths))} with the model {model.name} ({model.digest[:12]})")


def _segment_cohort(options: Namespace) -> None:
    from angiolift.cohort.masks import MaskFolder
    from angiolift.pipeline.segmenter import Segmenter
    from angiolift.ranks import own_device

    MaskFolder(
        options.output,
        Segmenter(options.model, device=own_device(options.device), threshold=options.threshold),
        series=options.series,
        probabilities=options.probabilities,
        overwrite=options.overwrite,
    ).segment(options.scan)
