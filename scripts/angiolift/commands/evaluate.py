"""Score masks against labels: Dice, centreline Dice, HD95 and the paper's other figures."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("masks", type=Path, metavar="MASKS", help="a mask, or a folder of them")
    parser.add_argument("labels", type=Path, metavar="LABELS", help="its label, or labels of the same names")
    parser.add_argument("--output", "-o", type=Path, metavar="FOLDER", help="for metrics.csv and summary.csv")
    parser.add_argument(
        "--label_values",
        type=float,
        nargs="+",
        metavar="V",
        help="the labels' vessel values (default: all but 0)",
    )
    parser.add_argument(
        "--arteries", action="store_true", help="name the arteries of plain masks, and score name by name"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace tables that exist")


def run(options: Namespace) -> None:
    from angiolift.evaluation.masks import evaluate_masks

    evaluate_masks(
        options.masks,
        options.labels,
        options.output,
        label_values=options.label_values,
        overwrite=options.overwrite,
        arteries=options.arteries,
    )
