"""Settings as MONAI's command line leaves them, turned into what they mean."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from angiolift.errors import InputError


def as_path(name: str, value: object) -> Path | None:
    """The path given for the id `name`, or None if there was none."""
    if value is None or value == "":
        return None
    if not isinstance(value, str | os.PathLike):
        raise InputError(
            f"--{name} was read as the {type(value).__name__} {value!r}, not as a path; "
            f"""quote it twice, as in --{name} '"2024.10"', or start it with ./"""
        )
    if isinstance(value, str) and "::" in value:
        raise InputError(f"--{name} {value}: MONAI turns # into :: in a path; use the angiolift command")
    return Path(value)


def as_flag(name: str, value: object) -> bool:
    """Fire leaves `false` a string, which Python would take for true."""
    text = str(value).lower()
    if text not in ("true", "false", "1", "0"):
        raise InputError(f"--{name} must be true or false, not {value}")
    return text in ("true", "1")


def as_number(name: str, value: Any) -> float | None:
    """YAML leaves `1e-4` a string."""
    try:
        return None if value is None else float(value)
    except TypeError, ValueError:
        raise InputError(f"--{name} must be a number, not {value}") from None


def as_label_values(given: Any) -> list[float] | None:
    return None if given is None else np.ravel(given).astype(float).tolist()
