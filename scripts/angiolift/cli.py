"""The `angiolift` command: one subcommand for each module in `angiolift.commands`."""

import argparse
import pkgutil
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile

from angiolift import __version__, commands
from angiolift.errors import brief_errors, unknown
from angiolift.process import own_process


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:
        with own_process():
            return main(sys.argv[1:])
    parser = argparse.ArgumentParser(prog="angiolift", description="Segment blood vessels in 3D MRA.")
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        command = import_module(f"angiolift.commands.{found.name}")
        subparser = subparsers.add_parser(
            found.name, help=command.__doc__, description=command.__doc__, allow_abbrev=False
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    with brief_errors():
        if arguments and arguments[0] in subparsers.choices:
            _refuse_misspelt(arguments[1:], subparsers.choices[arguments[0]])
        options = parser.parse_args(arguments)
        options.run(options)


def _refuse_misspelt(arguments: Sequence[str], parser: argparse.ArgumentParser) -> None:
    known = parser._option_string_actions
    for argument in takewhile("--".__ne__, arguments):
        name = argument.partition("=")[0]
        # Also with one dash: argparse would read -overwrite as -o verwrite.
        if re.match(r"--.|-[^\W\d]", name) and name not in known:
            raise unknown("option", name, known)
