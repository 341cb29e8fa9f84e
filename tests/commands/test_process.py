import subprocess
import sys

import pytest


@pytest.mark.parametrize("status", [0, 3])
def test_the_quick_end_keeps_output_exit_handlers_and_a_failure(status):
    script = f"""
import atexit, sys
from angiolift.process import own_process
with own_process():
    atexit.register(print, "handled")
    print("written")
    if {status}:
        sys.exit({status})
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stdout.split()) == (status, ["written", "handled"])
