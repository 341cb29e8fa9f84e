"""Every interface beside the Python function, from a file to a written mask, in one run.

python -m scripts.benchmarks.interfaces SMALL_SCAN LARGER_SCAN... [--only interfaces cold folder]

Start-up is what an interface takes for a tiny scan, once its imports are done. It is taken off each time.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import monai.bundle
import numpy as np
import onnxruntime
import requests

import angiolift
from angiolift.comparison.costs import in_new_process, peak_bytes
from angiolift.evaluation.metrics import score
from angiolift.files import BUNDLE_ROOT
from angiolift.io import read_label, read_scan, save_mask, scan_name
from angiolift.phantoms import head_phantom
from angiolift.pipeline.grid import NetworkGrid
from angiolift.pipeline.segmenter import Segmenter
from scripts.benchmarks.timing import command, print_row, quietly, seconds_each

Interface = Callable[[Path, Path], object]  # From a set of one scan, into an empty folder.
PORT = 8765


def scan_of(one: Path) -> Path:
    return next((one / "images").iterdir())


def by_python(one: Path, output: Path) -> None:
    scan = read_scan(scan_of(one))
    save_mask(angiolift.segment(scan), output / "mask.nii.gz", scan=scan)


def by_python_with_scores(one: Path, output: Path) -> None:
    scan = read_scan(scan_of(one))
    found, label = Segmenter()(scan, probabilities=True), read_label(one / "labels" / scan_of(one).name)
    save_mask(found.mask, output / "mask.nii.gz", scan=scan)
    assert found.probabilities is not None
    score(
        np.asarray(found.mask.dataobj) > 0,
        label.vessels(),
        scan.affine,
        np.asarray(found.probabilities.dataobj),
    )


def by_command(one: Path, output: Path) -> None:
    command("segment", scan_of(one), "--output", output / "mask.nii.gz")


def by_config(name: str, part: str, one: Path, output: Path) -> None:
    config = str(BUNDLE_ROOT / "configs" / name)
    monai.bundle.run(config_file=config, logging_file=False, dataset_dir=one / part, output_dir=output)


def by_onnx(session: onnxruntime.InferenceSession, one: Path, output: Path) -> None:
    scan = read_scan(scan_of(one))
    grid = NetworkGrid(scan.shape, scan.affine)
    (logits,) = session.run(None, {"image": grid.prepare(scan.voxels).numpy()[None, None]})
    save_mask(scan.on_grid(grid.axes.restore(logits[0, 0] > 0)), output / "mask.nii.gz", scan=scan)


@contextmanager
def label_server(studies: Path, workspace: Path) -> Iterator[Interface]:
    session = requests.Session()
    session.trust_env = False  # No proxy.

    def by_label(one: Path, output: Path) -> None:
        answer = session.post(f"http://127.0.0.1:{PORT}/infer/angiolift", params={"image": one.name})
        answer.raise_for_status()
        (output / "answer").write_bytes(answer.content)

    typed = [sys.executable, "-m", "angiolift", "label", studies, "--workspace", workspace, "--port", PORT]
    log = studies.parent / "label.log"
    with (
        log.open("w") as stream,
        subprocess.Popen(list(map(str, typed)), stdout=stream, stderr=stream) as run,
    ):
        try:
            while "Uvicorn running" not in log.read_text():
                assert run.poll() is None, log.read_text()
                time.sleep(0.2)
            yield by_label
        finally:
            run.terminate()


def set_of_one(path: Path, work: Path) -> Path:
    """The scan as .nii.gz, with its own mask for a label. A copy goes to MONAI Label's studies."""
    scan, one = read_scan(path), work / scan_name(path)
    name = f"{one.name}.nii.gz"
    for target in (one / "images" / name, work / "studies" / name):
        save_mask(scan, target, scan=scan)
    save_mask(angiolift.segment(scan), one / "labels" / name, scan=scan)
    return one


def through(interface: Interface, one: Path) -> None:
    with tempfile.TemporaryDirectory() as output, quietly():
        interface(one, Path(output))


def interface_rows(scans: list[Path], work: Path, workspace: Path) -> None:
    head_phantom(0, spacing=1.0, shape=(24, 24, 24)).scan().to_filename(work / "tiny.nii")
    with quietly():
        tiny, *sets = (set_of_one(path, work) for path in (work / "tiny.nii", *scans))
        command("export", "--output", work / "lift.onnx")
    settings = onnxruntime.SessionOptions()
    settings.enable_mem_pattern = False
    with label_server(work / "studies", workspace) as by_label:
        interfaces: dict[str, Interface] = {
            "Python": by_python,
            "Command": by_command,
            "Inference config": partial(by_config, "inference.yaml", "images"),
            "MONAI Label": by_label,
            "ONNX": partial(by_onnx, onnxruntime.InferenceSession(work / "lift.onnx", settings)),
            "Python, with scores": by_python_with_scores,
            "Evaluation config": partial(by_config, "evaluate.yaml", ""),
        }
        start_up, *totals = (
            np.array(
                seconds_each([partial(through, interface, one) for interface in interfaces.values()], repeats)
            )
            for one, repeats in zip((tiny, *sets), (7, 7, *[3] * (len(sets) - 1)), strict=True)
        )
    print_row("Interface", "Start-up", *(one.name for one in sets))
    for index, name in enumerate(interfaces):
        peer = 0 if index < 5 else 5
        nets = [total - start_up for total in totals]
        print_row(
            name, f"{start_up[index]:.3f} s", *(f"{n[index]:.3f} s, {n[index] / n[peer]:.2f}" for n in nets)
        )


def cold_rows(scan: Path, work: Path) -> None:
    ours = str(Path(sys.executable).with_name("angiolift"))
    typed = {
        "import monai": [sys.executable, "-c", "import monai"],
        "angiolift segment": [ours, "segment", str(scan), "-o", str(work / "cold.nii.gz"), "--overwrite"],
        "angiolift --help": [ours, "--help"],
    }
    times = seconds_each(
        [partial(subprocess.run, t, check=True, capture_output=True) for t in typed.values()], 3
    )
    for name, taken in zip(typed, times, strict=True):
        print_row(name, f"{taken:.3f} s", f"{taken / times[0]:.3f}")


def folder_rows(scan: Path, work: Path) -> None:
    with quietly():
        one = set_of_one(scan, work / "folders")
    for count in (10, 100):
        (work / str(count)).mkdir()
        for index in range(count):
            shutil.copy(scan_of(one), work / str(count) / f"{index}.nii.gz")

    def by_folder(count: int) -> Callable[[], None]:
        return partial(through, _segment_folder, work / str(count))

    (alone,), (folder,) = (
        seconds_each([partial(through, by_python, one)], 15),
        seconds_each([by_folder(100)], 1),
    )
    print_row("A scan of 100", f"{folder / 100:.3f} s", f"alone {alone:.3f} s", f"{folder / 100 / alone:.2f}")
    peaks = [in_new_process(peak_bytes, by_folder(count)) for count in (10, 100)]
    print_row("Peak memory of 10 and of 100", *(f"{peak / 1e6:.0f} MB" for peak in peaks))


def _segment_folder(folder: Path, output: Path) -> None:
    command("segment", folder, "--output", output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path, nargs="+")
    parser.add_argument("--only", nargs="+", default=["interfaces", "cold", "folder"])
    parser.add_argument("--workspace", type=Path, help="MONAI Label's, to keep its installation")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if "interfaces" in options.only:
            interface_rows(options.scans, scratch, options.workspace or scratch / "workspace")
        if "cold" in options.only:
            cold_rows(options.scans[0], scratch)
        if "folder" in options.only:
            folder_rows(options.scans[0], scratch)
