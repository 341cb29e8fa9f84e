"""Keep the values of tags out of logs."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_one_thread = threading.RLock()  # Warning filters belong to the whole process.


@contextmanager
def libraries_silenced() -> Iterator[None]:
    """pydicom and highdicom quote names and dates that break the standard, in warnings and in logs."""
    loggers = [logging.getLogger(name) for name in ("pydicom", "highdicom")]
    with _one_thread, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"pydicom|highdicom|angiolift\.io")
        levels = [logger.level for logger in loggers]
        for logger in loggers:
            logger.setLevel(logging.CRITICAL + 1)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
