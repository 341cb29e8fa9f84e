"""Measure the vessels in a mask, and point to narrowings, bulges and gaps."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from angiolift.errors import InputError
from angiolift.files import refuse_existing


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("mask", type=Path, help="a vessel mask; every voxel but zero is vessel")
    parser.add_argument(
        "--output",
        type=Path,
        required=True,
        metavar="FILE.json",
        help="FILE.surface.stl, FILE.centrelines.vtk and FILE.findings.mrk.json, for 3D Slicer, go beside it",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace those files if they exist")


def run(options: Namespace) -> None:
    from angiolift.io import load_mask
    from angiolift.measure import export, measure
    from angiolift.measure.measures import summary

    output = options.output
    if output.suffix.lower() != ".json":
        raise InputError(f"{output}: the measures are JSON; give an output that ends in .json")
    refuse_existing(output, *export.files_beside(output), overwrite=options.overwrite)

    mask = load_mask(options.mask)
    measures = measure(mask)
    export.save_geometry(mask, measures, output)
    export.save_measures(measures, output)
    print(*mask.extra.get("notes", ()), summary(measures), f"Wrote {output}", sep="\n")
