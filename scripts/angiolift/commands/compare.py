"""Run the paper's comparison on a data set: train and score each architecture on random splits."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from angiolift.errors import InputError

_MINUTES = 5.0


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", type=Path, metavar="DATASET", help="scans and 3D labels; any split of its own is ignored")
    add("--output", "-o", type=Path, required=True, metavar="FOLDER", help="a new folder, or one to resume")
    add("--splits", type=int, default=3, help="how many 70/15/15 splits (default: 3)")
    add("--architectures", nargs="+", metavar="A", help="default: all")
    add("--views", type=int, nargs="+", default=[], metavar="N", help="for paper and random (default: 6)")
    add("--max_minutes", type=float, help=f"budget for each run (default: {_MINUTES:g})")
    add("--max_epochs", type=int, help="a budget in epochs instead")
    add("--steps_per_epoch", type=int, help="default: each architecture's own")
    add("--width", type=int, help="first channels of the paper's 2D U-Net (default: its 32, or 8 on a CPU)")
    add("--label_values", type=float, nargs="+", help="the values that are vessel (default: all but 0)")
    add("--device", help="cpu, cuda, cuda:1, ... (default: CUDA where there is one)")


def run(options: Namespace) -> None:
    for name in ("splits", "max_minutes", "max_epochs", "steps_per_epoch", "width"):
        if (value := getattr(options, name)) is not None and not 0 < value < 2**32:
            raise InputError(f"--{name} must be positive, not {value}")
    from angiolift.comparison.protocol import Protocol, compare, methods_of
    from angiolift.networks import ARCHITECTURES
    from angiolift.pipeline.device import choose_device
    from angiolift.projection import even_angles

    for count in options.views:
        even_angles(count)
    device = choose_device(options.device)
    protocol = Protocol(
        options.max_minutes or (None if options.max_epochs else _MINUTES),
        options.max_epochs,
        options.steps_per_epoch,
        options.width or (8 if device.type == "cpu" else 32),
        str(device),
        options.label_values,
    )
    methods = methods_of(options.architectures or list(ARCHITECTURES), options.views)
    compare(options.dataset, options.output, protocol, methods, options.splits)
