"""Train a model on your own scans and labels, or on phantoms."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset_dir", type=Path, nargs="?", metavar="DATASET", help="scans and labels (default: phantoms)")
    add("--output", "-o", dest="output_dir", type=Path, required=True, metavar="RUN", help="a new folder")
    add("--architecture", help="the network (default: lift)")
    add("--init_from", metavar="shipped|RUN", help="start from these weights")
    add("--phantom_share", type=float, help="with scans: the share of patches that are phantoms (default: 0)")
    add(
        "--overlay",
        dest="overlays",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="of train.yaml",
    )
    add(
        "--tissue_scan", type=Path, metavar="SCAN", help="a raw TOF head, whose tissue half the phantoms take"
    )
    add("--max_minutes", type=float, help="budget for the whole run (default: 20, or 10 on phantoms)")
    add("--max_epochs", type=int, help="a budget in epochs, which a seed repeats")
    add("--resume", nargs="?", const="true", metavar="true", help="continue the run in RUN")
    add("--seed", type=int, help="for the split, the weights and the patches (default: 0)")
    add("--label_values", type=float, nargs="+", help="the values that are vessel (default: all but 0)")
    add("--device", help="cpu, cuda, cuda:1, ... (default: CUDA where it works)")
    recipe = parser.add_argument_group("recipe", "By default, the architecture's in configs/train.yaml.")
    recipe.add_argument("--network_settings", type=_mapping, help="such as '{features: [8, 16, 32]}'")
    recipe.add_argument("--normalisation", metavar="tissue|texture")
    recipe.add_argument("--joins_pieces", metavar="true|false")
    recipe.add_argument("--allows_bfloat16", metavar="true|false")
    recipe.add_argument("--learning_rate", type=float)
    recipe.add_argument("--weight_decay", type=float)
    recipe.add_argument("--patch_size", type=int, nargs=3)
    recipe.add_argument("--batch_size", type=int)
    recipe.add_argument("--steps_per_epoch", type=int)
    recipe.add_argument("--patience", type=int)


def run(options: Namespace) -> None:
    from angiolift.bundle.training import train

    if options.init_from not in (None, "shipped"):
        options.init_from = Path(options.init_from)
    train(**{name: value for name, value in vars(options).items() if name != "run"})


def _mapping(text: str) -> dict[str, Any]:
    import yaml

    try:
        return dict(yaml.safe_load(text))
    except yaml.YAMLError as error:
        raise ValueError(text) from error
