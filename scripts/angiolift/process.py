"""What a process of our own can spare itself, once torch's and SciPy's many objects are loaded."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def collect_rarely() -> None:
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


@contextmanager
def own_process() -> Iterator[None]:
    """After a success, the process ends with its exit handlers, and does not free its objects one by one."""
    has_succeeded = False

    @atexit.register  # The first to be registered runs last.
    def leave() -> None:
        with suppress(OSError):  # Python then reports the stream that it cannot write.
            if has_succeeded:
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(0)

    collect_rarely()
    yield
    has_succeeded = True
