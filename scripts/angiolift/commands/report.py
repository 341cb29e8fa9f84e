"""Segment and measure scans, and write a page for each, the tables and an index."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from angiolift.commands import add_segmenting_arguments, open_segmenter
from angiolift.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("scans", type=Path, metavar="SCAN|FOLDER", help="a scan, a folder of them, or a BIDS data set")
    add("--output", "-o", type=Path, required=True, metavar="FOLDER", help="open its index.html")
    add("--masks", type=Path, metavar="FOLDER", help="use these masks, named like their scans")
    add_segmenting_arguments(parser)
    add("--overwrite", action="store_true", help="do every scan again, and replace its files")


def run(options: Namespace) -> None:
    for name in ("model", "threshold", "arteries"):
        if options.masks and getattr(options, name):
            raise InputError(f"--{name} is for making masks, and --masks gives them; leave one out")

    from angiolift.report.cohort_report import CohortReport

    CohortReport(
        options.scans,
        options.output,
        options.masks or open_segmenter(options),
        series=options.series,
        arteries=options.arteries,
        overwrite=options.overwrite,
    ).run()
