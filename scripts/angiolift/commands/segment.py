"""Segment the vessels in one scan, or in every scan of a folder."""

import re
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from angiolift.commands import add_segmenting_arguments, open_segmenter
from angiolift.errors import InputError
from angiolift.files import is_named_like_a_file


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("scan", type=Path, metavar="SCAN|FOLDER", help="an image file, DICOM, a cohort, or a BIDS data set")
    add(
        "--output",
        "-o",
        type=Path,
        required=True,
        help="a mask (.nii.gz, .nii, .nrrd, .mha, or .dcm for DICOM SEG); else a folder, for a cohort",
    )
    add_segmenting_arguments(parser)
    add("--format", metavar="nii.gz|nii|nrrd|mha|dcm", help="of a folder's masks (default: nii.gz)")
    add("--probabilities", action="store_true", help="also write NAME_probabilities.nii.gz")
    add("--overwrite", action="store_true", help="replace outputs that exist")


def run(options: Namespace) -> None:
    from angiolift.io import MASK_SUFFIXES, image_suffix

    output, suffix = options.output, image_suffix(options.output)
    options.format = options.format and options.format.lower().removeprefix(".")
    if suffix in MASK_SUFFIXES:
        if options.format and f".{options.format}" != suffix:
            raise InputError(
                f"{output}: does not end in .{options.format}; --format is for a folder of masks"
            )
        return _segment_one(options)
    # With one scan, even an unknown ending is a slip, as in mask.nrd.
    has_ending = options.scan.is_file() and re.fullmatch(r"\.[a-zA-Z]{2,5}", output.suffix)
    if not output.is_dir() and (has_ending or is_named_like_a_file(output)):
        raise InputError(
            f"{output}: masks are written as {', '.join(MASK_SUFFIXES)}; choose one, or a folder"
        )
    return _segment_cohort(options)


def _segment_one(options: Namespace) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from angiolift.io import check_output, image_suffix, read_scan
    from angiolift.ranks import rank

    if rank():
        return
    with ThreadPoolExecutor(1) as reader:  # Importing torch takes longer than reading most scans.
        reading = reader.submit(read_scan, options.scan, series=options.series)
        from angiolift.cohort.jobs import probabilities_path
        from angiolift.cohort.layout import add_colour_table, save_segmentation

        segmenter = open_segmenter(options)
        scan = reading.result()
    chances = probabilities_path(options.output)
    paths = [options.output, chances] if options.probabilities else [options.output]
    has_old_chances = _belong_to(chances, options.output)
    for path in [*paths, chances] if has_old_chances else paths:
        check_output(path, scan=scan, overwrite=options.overwrite)
    result = segmenter(scan, probabilities=options.probabilities)
    for note in result.notes:
        print(f"{options.scan}: {note}")
    if has_old_chances:  # First, so that no failure leaves them beside the new mask.
        chances.unlink()
        if not options.probabilities:
            print(f"Removed {chances}, which belonged to the earlier mask")
    save_segmentation(result, paths, scan, arteries=options.arteries, overwrite=options.overwrite)
    if options.arteries and (table := add_colour_table(options.output.parent, image_suffix(options.output))):
        print(f"For the arteries' names and colours in 3D Slicer, load {table}")
    for warning in result.warnings:
        print(f"warning: {options.scan}: {warning}", file=sys.stderr)
    model = segmenter.model
    print(f"Wrote {' and '.join(map(str, paths))} with the model {model.name} ({model.digest[:12]})")


def _belong_to(probabilities: Path, mask: Path) -> bool:
    """Whether they exist, and are not those of a mask of the same name in another format."""
    from angiolift.io import MASK_SUFFIXES, scan_name

    namesakes = (mask.with_name(scan_name(mask) + suffix) for suffix in MASK_SUFFIXES)
    return probabilities.exists() and (mask.exists() or not any(path.exists() for path in namesakes))


def _segment_cohort(options: Namespace) -> None:
    from angiolift.cohort.layout import MaskFiles
    from angiolift.cohort.masks import MaskFolder

    files = MaskFiles(options.format or "nii.gz", options.arteries, options.probabilities)
    folder = MaskFolder(
        options.output, open_segmenter(options), files, series=options.series, overwrite=options.overwrite
    )
    folder.segment(options.scan)
