"""One module for each subcommand: a one-line docstring, `add_arguments(parser)` and `run(options)`.

Heavy imports go inside `run`, so that `--help` is instant. Options that commands share are here.
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from angiolift.pipeline.segmenter import Segmenter


def add_series_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--series",
        type=lambda text: int(text) if text.isdecimal() else text,
        metavar="N|TEXT",
        help="which volume of a DICOM study to read: its number in the list, or part of its description",
    )


def add_segmenting_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", metavar="RUN", help="a training run (default: the shipped weights)")
    add("--device", help="cpu, cuda, cuda:1... (default: CUDA where there is one)")
    add_series_argument(parser)
    add("--threshold", type=float, help="lower finds more (default: 0.5)")
    add("--arteries", action="store_true", help="write each artery's value into the mask, in place of 1")
    add("--force", action="store_true", help="also take a scan that is no angiogram, or unfit for the model")


def open_segmenter(options: Namespace) -> Segmenter:
    from angiolift.pipeline.segmenter import Segmenter

    threshold = {} if options.threshold is None else {"threshold": options.threshold}
    return Segmenter(options.model, device=options.device, force=options.force, **threshold)
