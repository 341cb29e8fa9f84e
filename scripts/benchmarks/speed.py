"""Time and memory of `angiolift.segment`, beside two 3D U-Nets, in one run.

python -m scripts.benchmarks.speed SCAN [--model RUN]

The 3D networks have random weights, which do not change their speed. GPU rows appear where there is one.
"""

import argparse
import math
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnxruntime
import torch
from monai.inferers import sliding_window_inference
from monai.networks.nets import DynUNet
from nibabel import Nifti1Image

from angiolift import load_scan, segment
from angiolift.comparison.costs import in_new_process, peak_bytes
from angiolift.io import voxels
from angiolift.networks import build_network
from angiolift.pipeline.segmenter import Segmenter
from scripts.benchmarks.shipped import dice
from scripts.benchmarks.timing import quietly, seconds

# What nnU-Net 2.8's planner chooses for 3d_fullres on 512×512×106 scans at 0.39×0.39×0.7 mm.
NNUNET_TILE = (224, 224, 48)
NNUNET_FILTERS = (32, 64, 128, 256, 320, 320)
NNUNET_STRIDES = (1, 2, 2, 2, (2, 2, 1), (2, 2, 1))
DYNUNET_WINDOW = 144
ONNX = "ONNX Runtime"
COPIES = (2, 5, 1)


def window_of(shape: tuple[int, ...]) -> list[int]:
    return [min(side, DYNUNET_WINDOW) for side in shape]


def run_dynunet(network: Callable, volume: torch.Tensor) -> torch.Tensor:
    """As MONAI's users run a 3D U-Net, with little overlap. On a CPU that is faster than the whole volume."""
    window = window_of(volume.shape[2:])
    with torch.inference_mode():
        return sliding_window_inference(volume, window, 1, network, overlap=0.125, mode="gaussian") > 0


def dynunet_in(form: str, exported: Path) -> Callable:
    """From windows to logits. In torch, the network has its channels last."""
    if form == ONNX:
        session = onnxruntime.InferenceSession(exported)
        return lambda window: torch.from_numpy(session.run(None, {"image": window.numpy()})[0])
    dtype = getattr(torch, form)
    network = build_network("dynunet", {}).eval().to(dtype)
    return lambda window: network(window.to(dtype)).float()


def dynunet_cost(form: str, shape: tuple[int, ...], exported: Path) -> tuple[float, int]:
    """The seconds and the peak bytes of one and the same warm run, whose memory includes its input."""
    taken = []

    def work() -> None:
        network, volume = dynunet_in(form, exported), torch.randn(1, 1, *shape)
        network(torch.randn(1, 1, *window_of(shape)))
        taken.append(seconds(lambda: run_dynunet(network, volume), 1))

    used = peak_bytes(work)
    return taken[0], used


def dynunet_costs(shape: tuple[int, ...]) -> dict[str, tuple[float, int]]:
    """In each form that this machine has."""
    forms = ["float32", ONNX, *["bfloat16"] * torch.cpu._is_avx512_bf16_supported()]
    with tempfile.TemporaryDirectory() as folder, quietly():
        example, exported = (torch.zeros(1, 1, *window_of(shape)),), Path(folder) / "dynunet.onnx"
        torch.onnx.export(build_network("dynunet", {}).eval(), example, exported, input_names=["image"])
        return {form: in_new_process(dynunet_cost, form, shape, exported) for form in forms}


def dynunet_gpu_seconds(shape: tuple[int, ...]) -> float:
    network = build_network("dynunet", {}).eval().to("cuda", torch.float16)
    volume = torch.randn(1, 1, *shape, device="cuda", dtype=torch.float16)
    run_dynunet(network, volume)
    return seconds(lambda: run_dynunet(network, volume), 5)


def nnunet_seconds(shape: tuple[int, ...]) -> tuple[float, int]:
    """The faster of two tiles, times the tiles of a sliding window with half overlap and no mirroring."""
    tiles = math.prod(math.ceil(2 * max(0, n - t) / t) + 1 for n, t in zip(shape, NNUNET_TILE, strict=True))
    network = DynUNet(3, 1, 2, [3] * 6, NNUNET_STRIDES, NNUNET_STRIDES[1:], NNUNET_FILTERS).eval()
    tile = torch.randn(1, 1, *NNUNET_TILE)
    with torch.inference_mode():
        return tiles * min(seconds(lambda: network(tile), 1) for _ in range(2)), tiles


def _load_and_segment(path: Path, affine: np.ndarray, model: str | None) -> None:
    segment(Nifti1Image(np.load(path), affine), model=model, device="cpu", force=True)


def segment_bytes(scan: Nifti1Image, model: str | None) -> int:
    """Includes the scan itself."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "scan.npy", voxels(scan))
        return in_new_process(peak_bytes, partial(_load_and_segment, path, scan.affine, model))


def cpu_rows(scan: Nifti1Image, model: str | None) -> np.ndarray:
    run = partial(segment, model=model, device="cpu", force=True)
    mask = voxels(run(scan))
    ours = seconds(lambda: run(scan), 15)
    print(f"angiolift.segment, {scan.shape}, {torch.get_num_threads()} threads: {ours:.2f} s")
    used = segment_bytes(scan, model)
    print(f"its memory: {used / 1e6:.0f} MB")
    with patch("torch.cpu._is_avx512_bf16_supported", return_value=False):
        agreement, plain = dice(voxels(run(scan)), mask), seconds(lambda: run(scan), 9)
    print(f"in float32: {plain:.2f} s; Dice with that mask {agreement:.4f}")
    for form, (theirs, held) in dynunet_costs(scan.shape).items():
        print(
            f"dynunet in {form}: {theirs:.1f} s, {theirs / ours:.1f} times as long; "
            f"{held / 1e6:.0f} MB, {held / used:.1f} times as much"
        )
    theirs, tiles = nnunet_seconds(scan.shape)
    print(f"nnU-Net, scaled to {tiles} tiles: {theirs:.0f} s, {theirs / ours:.0f} times as long")

    large = Nifti1Image(np.tile(voxels(scan), COPIES).copy(order="F"), scan.affine)
    found = voxels(run(large))
    copies = [copy for row in np.split(found, COPIES[0]) for copy in np.split(row, COPIES[1], 1)]
    taken, each = seconds(lambda: run(large), 3), segment_bytes(large, model) / found.size
    print(
        f"ten copies side by side: {taken:.1f} s, {taken / ours:.1f} times as long; {each:.1f} bytes a "
        f"voxel; lowest Dice of a copy with the single scan's mask {min(dice(c, mask) for c in copies):.4f}"
    )
    return mask


def gpu_rows(scan: Nifti1Image, model: str | None, cpu_mask: np.ndarray) -> None:
    segmenter = Segmenter(model, device="cuda")
    agreement = dice(voxels(segmenter(scan).mask), cpu_mask)
    ours, theirs = seconds(lambda: segmenter(scan), 11), dynunet_gpu_seconds(scan.shape)
    print(
        f"{torch.cuda.get_device_name()}: {ours * 1000:.0f} ms; dynunet in half precision "
        f"{theirs * 1000:.0f} ms, {theirs / ours:.1f} times as long; Dice with the CPU's mask {agreement:.4f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan")
    parser.add_argument("--model")
    options = parser.parse_args()
    loaded = load_scan(options.scan)
    on_cpu = cpu_rows(loaded, options.model)
    if torch.cuda.is_available():
        gpu_rows(loaded, options.model, on_cpu)
