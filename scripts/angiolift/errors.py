"""The one error that users are meant to see."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the file, the cause and what to do, in a line or two."""


@contextmanager
def brief_errors() -> Iterator[None]:
    """Exit with the message alone, where a command or a config would show a traceback."""
    try:
        yield
    except (InputError, OSError, MemoryError) as error:
        raise SystemExit(f"angiolift: {describe(error)}") from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def describe(error: BaseException) -> str:
    """The error in a user's words, where it has any."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "out of memory; crop the scan, or use a machine with more"
    return str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest right one."""
    nearest = get_close_matches(name, list(known), n=1, cutoff=0)
    return InputError(f"unknown {kind} {name}" + (f"; did you mean {nearest[0]}?" if nearest else ""))


def refuse(faults: Sequence[str]) -> None:
    """Raise one error that lists all the faults, if there are any."""
    if len(faults) > 1:
        raise InputError("\n  ".join([f"{len(faults)} faults:", *faults]))
    if faults:
        raise InputError(faults[0])
