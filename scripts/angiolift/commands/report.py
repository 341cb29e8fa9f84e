"""Segment and measure scans, and write a page for each, a table and an index."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "scans", type=Path, metavar="SCAN|FOLDER", help="a scan, or a folder of them to any depth"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="FOLDER", help="open its index.html")
    masks = parser.add_mutually_exclusive_group()
    masks.add_argument(
        "--model", type=Path, metavar="RUN", help="a run folder (default: the shipped weights)"
    )
    masks.add_argument("--masks", type=Path, metavar="FOLDER", help="use these masks, named like their scans")
    parser.add_argument("--device", help="cpu, cuda or cuda:N (default: CUDA where there is one)")
    parser.add_argument(
        "--series", type=int, metavar="N", help="which volume of a DICOM study that has several"
    )
    parser.add_argument("--overwrite", action="store_true", help="do every scan again, and replace its files")


def run(options: Namespace) -> None:
    from angiolift.report.cohort_report import CohortReport

    CohortReport(
        options.scans,
        options.output,
        model=options.model,
        masks=options.masks,
        device=options.device,
        series=options.series,
        overwrite=options.overwrite,
    ).run()
