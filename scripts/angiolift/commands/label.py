"""Set up and start a MONAI Label server on this computer, for 3D Slicer."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("studies", type=Path, metavar="STUDIES", help="a folder of NIfTI, NRRD or MHA scans")
    parser.add_argument(
        "--workspace",
        type=Path,
        default=Path("angiolift-label"),
        metavar="FOLDER",
        help="for the server's environment, its copy of the bundle and its runs (default: %(default)s)",
    )
    parser.add_argument("--port", type=int, default=8000, help="on 127.0.0.1 (default: %(default)s)")


def run(options: Namespace) -> None:
    from angiolift.label.server import serve

    serve(options.studies, options.workspace, options.port)
