"""Make a zip of the bundle, with the shipped model or a run's, for monai.bundle.download."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from angiolift.errors import InputError
from angiolift.files import refuse_existing

_ZOO_LIMIT_MB = 25


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--output", "-o", type=Path, required=True, metavar="FILE.zip")
    parser.add_argument("--model", metavar="RUN", help="a training run (default: the shipped weights)")
    parser.add_argument("--overwrite", action="store_true", help="replace the zip if it exists")


def run(options: Namespace) -> None:
    if options.output.suffix != ".zip":
        raise InputError(f"{options.output}: MONAI knows an archive by its name; end it in .zip")
    refuse_existing(options.output, overwrite=options.overwrite)
    from angiolift.bundle.pack import pack

    pack(options.output, options.model)
    megabytes = options.output.stat().st_size / 1e6
    too_large = f"; the model zoo takes files up to {_ZOO_LIMIT_MB} MB" if megabytes > _ZOO_LIMIT_MB else ""
    print(f"Wrote {options.output} ({megabytes:.1f} MB{too_large})")
