"""Processes for measuring, which is mostly Python: in a thread it would hold up the network, and itself."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

from threadpoolctl import threadpool_limits

from angiolift.process import collect_rarely
from angiolift.ranks import world_size

_MOST = 8  # Each holds a scan.
_JOBS_EACH = 3  # Fewer do not repay a process's start.


class Workers:
    """As many as pay for so many jobs: often none. They start when they are first needed."""

    def __init__(self, jobs: int) -> None:
        count = min(os.process_cpu_count() or 1, _MOST, jobs // _JOBS_EACH)
        self.count = count if count > 1 and world_size() == 1 else 0
        self._pool = None
        if self.count:
            self._pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start)

    def run[Result](self, work: Callable[[], Result]) -> Result:
        """Waits for `work`, which must pickle."""
        return self._pool.submit(work).result() if self._pool else work()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()


def _start() -> None:
    collect_rarely()
    threadpool_limits(1)  # BLAS's idle threads would spin on the other workers' cores.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers it.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A killed run no longer holds its folder, so nothing more may be written there."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
