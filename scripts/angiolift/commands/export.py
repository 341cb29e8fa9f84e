"""Export the network to ONNX or as a torch.export program, to run it without angiolift."""

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from angiolift.errors import InputError
from angiolift.files import refuse_existing


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--output", "-o", type=Path, required=True, metavar="FILE.onnx|FILE.pt2")
    parser.add_argument("--model", metavar="RUN", help="a training run (default: the shipped weights)")
    parser.add_argument(
        "--shape", type=int, nargs=3, metavar=("X", "Y", "Z"), help="for this size alone (default: any size)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")


def run(options: Namespace) -> None:
    output = options.output
    if output.suffix not in (".onnx", ".pt2"):
        raise InputError(f"{output}: end it in .onnx for ONNX, or in .pt2 for torch.export")
    refuse_existing(output, overwrite=options.overwrite)
    if output.suffix == ".onnx" and not find_spec("onnxscript"):
        raise InputError("ONNX needs more packages: pip install onnx onnxruntime onnxscript")
    from angiolift.bundle.export import save_exported, trace
    from angiolift.io.checks import volume_shape
    from angiolift.pipeline.model import load_volumetric_model

    shape = options.shape and volume_shape(options.shape, "--shape")
    model = load_volumetric_model(options.model)
    print("Tracing the network; this can take a minute", flush=True)
    save_exported(trace(model, shape), model, output)
    print(f"Wrote {output} with the model {model.name} ({model.digest[:12]})")
