"""Make a phantom scan, segment it, and write its picture and its report."""

from argparse import ArgumentParser, Namespace
from itertools import count
from pathlib import Path

from angiolift.errors import InputError
from angiolift.files import refuse_used_folder

DEFAULT_FOLDER = "angiolift-demo"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--output", type=Path, metavar="FOLDER", help=f"a new folder (default: {DEFAULT_FOLDER})"
    )
    parser.add_argument("--seed", type=int, default=0, help="another number gives another phantom")


def run(options: Namespace) -> None:
    folder = options.output or _unused_folder()
    refuse_used_folder(folder, " with --output")
    if options.seed < 0:
        raise InputError(f"the seed must be 0 or more, not {options.seed}")

    from angiolift.io import read_scan, save_mask
    from angiolift.phantoms import head_phantom
    from angiolift.pipeline.segmenter import Segmenter
    from angiolift.report.scan_report import ScanReport, describe_model

    segmenter = Segmenter()
    print("Making a phantom: a synthetic head with one stenosis and one aneurysm", flush=True)
    scan = read_scan(image := head_phantom(options.seed).scan())
    save_mask(image, folder / "scan.nii.gz", scan=scan)
    print("Segmenting and measuring it", flush=True)
    result = segmenter(scan)
    save_mask(result.mask, folder / "mask.nii.gz", scan=scan)
    model = describe_model(segmenter.model)
    report = ScanReport("Synthetic head", scan, result.mask, model=model, warnings=result.warnings)
    report.save_picture(folder / "picture.png")
    report.save_page(folder / "report.html")
    print(*result.warnings, report.measures, sep="\n")
    print(f"The scan, its mask and picture.png are in {folder}. Open {(folder / 'report.html').resolve()}")


def _unused_folder() -> Path:
    folders = (Path(DEFAULT_FOLDER if n == 1 else f"{DEFAULT_FOLDER}-{n}") for n in count(1))
    return next(folder for folder in folders if not folder.exists())
