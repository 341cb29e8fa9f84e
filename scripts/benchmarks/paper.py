"""The time and memory of a training step, at the paper's own size and widths.

python -m scripts.benchmarks.paper [--device cuda]

Each network takes one whole scan, as in the paper. Weights are random, which changes neither cost.
"""

import argparse
from typing import Any

import torch

from angiolift.comparison.costs import in_new_process, peak_bytes
from angiolift.networks import build_network, projected_views
from angiolift.pipeline.steps import Projectd
from scripts.benchmarks.timing import print_row, seconds

SHAPE = (96, 288, 224)
NETWORKS: list[tuple[str, dict[str, Any]]] = [
    ("mip2d", {"views": 6}),
    ("paper", {}),
    ("paper", {"features": [8, 16, 32, 64, 128]}),
    ("unet3d", {}),
]


def step_cost(name: str, settings: dict[str, Any], device: str) -> str:
    network = build_network(name, settings).to(device)
    volume = torch.randn(SHAPE, device=device)
    if views := projected_views(name, settings):
        volume = Projectd(views).apply({"image": volume[None]})["image"][0]

    def work() -> None:
        network(volume[None, None]).sigmoid().mean().backward()

    memory = peak_bytes(work, device)
    return f"{seconds(work, 1 if device == 'cpu' else 9):.3g} s, {memory / 1e6:,.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    for given in NETWORKS:
        print_row(*given, in_new_process(step_cost, *given, options.device))
