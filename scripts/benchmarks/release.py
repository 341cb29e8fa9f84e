"""This checkout beside an earlier version, each in its own process, and in turn.

python -m scripts.benchmarks.release EARLIER_CHECKOUT SCAN... [--folder MIXED_SCANS]

Each scan is segmented in memory by a warm process, and by a cold command. The folder gets a report.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from angiolift.files import BUNDLE_ROOT
from scripts.benchmarks.timing import print_row, seconds_each

SEGMENT_ON_EACH_LINE = """
import sys, angiolift
scan = angiolift.load_scan(sys.argv[1])
for _ in sys.stdin:
    angiolift.segment(scan, device="cpu")
    print(flush=True)
"""


def environment(checkout: Path) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": str(checkout.resolve() / "scripts")}


@contextmanager
def warm(checkout: Path, scan: Path) -> Iterator[Callable[[], None]]:
    typed = [sys.executable, "-W", "ignore", "-c", SEGMENT_ON_EACH_LINE, scan]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(typed, env=environment(checkout), **pipes) as process:

        def segment() -> None:
            process.stdin.write(b"\n")
            assert process.stdout.readline()

        segment()
        yield segment


def cold(checkout: Path, command: str, source: Path, name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        typed = [sys.executable, "-m", "angiolift", command, source, "--output", Path(folder) / name]
        subprocess.run(
            [*typed, "--device", "cpu"], env=environment(checkout), check=True, capture_output=True
        )


def compare(name: str, works: list[Callable[[], object]], repeats: int) -> None:
    ours, theirs = seconds_each(works, repeats)
    print_row(name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("earlier", type=Path)
    parser.add_argument("scans", type=Path, nargs="*")
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    checkouts = BUNDLE_ROOT, options.earlier
    print_row("Work", "This version, s", "The earlier, s", "Times as fast")
    for path in options.scans:
        with warm(checkouts[0], path) as ours, warm(checkouts[1], path) as theirs:
            compare(f"Warm: {path.name}", [ours, theirs], 15)
        compare(
            f"Cold: {path.name}", [partial(cold, c, "segment", path, "mask.nii.gz") for c in checkouts], 5
        )
    if options.folder:
        compare("Report", [partial(cold, c, "report", options.folder, "report") for c in checkouts], 3)
