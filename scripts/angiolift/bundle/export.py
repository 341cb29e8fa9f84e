"""The network as a file that runs without angiolift: ONNX, or a `torch.export` program."""

import json
import logging
import operator
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram
from torch.fx.experimental import _config as shape_tracing
from torch.utils._sympy.value_ranges import ValueRanges

from angiolift import __version__
from angiolift.errors import InputError
from angiolift.files import atomic_path
from angiolift.io.checks import MAX_AXIS
from angiolift.pipeline.model import Model
from angiolift.pipeline.predict import slide

_ANY_SIZE = ("lift",)  # The others choose tables or windows from the size, in Python.
_EXAMPLE = (53, 70, 41)  # Unequal and odd, so that tracing assumes nothing of them.


class _Windowed(nn.Module):
    def __init__(self, network: nn.Module, window: Sequence[int]) -> None:
        super().__init__()
        self.network, self.window = network, window

    def forward(self, volumes: Tensor) -> Tensor:
        return slide(self.network, volumes, self.window)


def trace(model: Model, shape: Sequence[int] | None = None) -> ExportedProgram:
    """From one normalised RAS volume `(1, 1, X, Y, Z)` to its logits: of any size, or of `shape` alone."""
    if shape is None and model.info.architecture not in _ANY_SIZE:
        raise InputError(
            f"{model.name}: a {model.info.architecture} network is exported for one size; give --shape X Y Z"
        )
    network = _Windowed(model.network, model.info.window) if model.info.window else model.network
    example = (torch.zeros(1, 1, *(shape or _EXAMPLE)),)
    sizes = None if shape else ({axis: Dim.DYNAMIC(max=MAX_AXIS) for axis in (2, 3, 4)},)  # type: ignore[operator]
    with torch.no_grad(), shape_tracing.patch(backed_size_oblivious=True):  # type: ignore[attr-defined]
        network(*example)  # So that any table that it caches is real, and not one of the tracer's.
        return torch.export.export(network, example, dynamic_shapes=sizes)


def save_exported(program: ExportedProgram, model: Model, path: Path) -> None:
    """By suffix: `.onnx` or `.pt2`. Either carries the model's description, under the key `angiolift`."""
    description = json.dumps({"version": __version__, "model_sha256": model.digest, **asdict(model.info)})
    with atomic_path(path) as partial, _exporters_silenced():
        (_save_onnx if path.suffix == ".onnx" else _save_program)(program, description, partial)


def _save_program(program: ExportedProgram, description: str, path: Path) -> None:
    # Tracing rules out a volume only one slab thick, to be sure of strides that no operator here relies on.
    program._guards_code = []
    for size, bounds in program.range_constraints.items():
        if bounds.upper == MAX_AXIS:
            program.range_constraints[size] = ValueRanges(2, MAX_AXIS)
    torch.export.save(program, path, extra_files={"angiolift": description})


def _save_onnx(program: ExportedProgram, description: str, path: Path) -> None:
    from onnxscript import opset18

    def at_most(count: Any, bound: Any) -> Any:
        """Torch's bounds on how many voxels may pass a gate overflow ONNX's integers."""
        bound = min(bound, 2**63 - 1) if isinstance(bound, int) else bound
        return opset18.LessOrEqual(count, bound)

    converted = torch.onnx.export(
        program,
        input_names=["image"],
        output_names=["logits"],
        custom_translation_table={operator.le: at_most},
        verbose=False,
    )
    assert converted is not None
    converted.model.metadata_props["angiolift"] = description
    converted.save(path, external_data=False)


@contextmanager
def _exporters_silenced() -> Iterator[None]:
    """They warn of torchvision and of their own internals, which a user can do nothing about."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
