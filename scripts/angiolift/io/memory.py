"""How much more memory this process can have."""

from contextlib import suppress
from pathlib import Path

import psutil

_GROUP = Path("/sys/fs/cgroup")


def memory_at_hand() -> int:
    """In bytes: the least that the machine, `ulimit -v`, and a container's or cluster job's limit leave."""
    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available + psutil.swap_memory().free]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(cap - used.vms)
    with suppress(OSError):
        own = _GROUP / Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip().lstrip("/")
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # Most groups have no limit, or state it as "max".
                room.append(int((group / "memory.max").read_text()) - used.rss)
    return max(min(room), 0)
