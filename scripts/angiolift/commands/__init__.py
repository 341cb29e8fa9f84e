"""One module for each subcommand: a one-line docstring, `add_arguments(parser)` and `run(options)`.

Heavy imports go inside `run`, so that `--help` is instant.
"""
