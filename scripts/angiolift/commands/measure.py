"""Measure the vessels in a mask, or a folder of masks, and point to narrowings, bulges and gaps."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from angiolift.commands import add_series_argument
from angiolift.errors import InputError
from angiolift.files import refuse_existing


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("mask", type=Path, metavar="MASK|FOLDER", help="all but zero is vessel; artery values are kept")
    add(
        "--output",
        "-o",
        type=Path,
        required=True,
        metavar="FILE.json|FOLDER",
        help="the surface, centrelines and findings for 3D Slicer go beside each JSON",
    )
    add("--scan", type=Path, metavar="SCAN|FOLDER", help="the mask's scan, to check findings against")
    add_series_argument(parser)
    add(
        "--geometry_of",
        nargs="+",
        metavar="NAME",
        help="what the surface and centrelines show, such as R-ICA, MCA or cerebral (default: all vessels)",
    )
    add("--open_ends", action="store_true", help="cut the surface open at its ends, for flow simulation")
    add("--overwrite", action="store_true", help="replace outputs that exist")


def run(options: Namespace) -> None:
    from angiolift.cohort.measures import Geometry, MeasureFolder, measure_to_files
    from angiolift.io import read_label, read_scan
    from angiolift.measure.export import files_beside

    output, geometry = options.output, Geometry(options.geometry_of, options.open_ends)
    if options.series is not None and not options.scan:
        raise InputError("--series picks a volume of the scan; add --scan, or leave it out")
    if options.mask.is_dir():
        return MeasureFolder(
            options.mask,
            output,
            geometry,
            scans=options.scan,
            series=options.series,
            overwrite=options.overwrite,
        ).run()
    if output.suffix.lower() != ".json":
        raise InputError(f"{output}: the measures are JSON; give an output that ends in .json")
    outputs = [output, *files_beside(output)]
    given = {path.resolve() for path in (options.mask, options.scan) if path}
    if inputs := given.intersection(map(Path.resolve, outputs)):
        raise InputError(f"{inputs.pop()}: is an input, which is never overwritten; choose another output")
    refuse_existing(*outputs, overwrite=options.overwrite)
    scan = read_scan(options.scan, series=options.series) if options.scan else None
    measures, notes = measure_to_files(read_label(options.mask, scan), scan, output, geometry)
    print(*notes, measures, f"Wrote {output}", sep="\n")
