import os
import subprocess
import sys

import pytest

from angiolift.cohort.workers import Workers


@pytest.mark.parametrize(("jobs", "is_apart"), [(5, False), (6, True)])
def test_only_a_cohort_starts_processes(monkeypatch, jobs, is_apart):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    workers = Workers(jobs)
    assert (workers.run(os.getpid) != os.getpid()) == is_apart
    workers.close()


def test_a_worker_ends_with_a_run_that_is_killed():
    script = """
import os
from angiolift.cohort.workers import Workers
os.process_cpu_count = lambda: 2
workers = Workers(6)
print(workers.run(os.getpid), flush=True)
input()
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as run:
        assert int(run.stdout.readline()) != run.pid
        run.kill()
        assert run.stdout.read() == b""  # It ends when no process holds the pipe any more.
