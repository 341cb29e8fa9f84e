"""Write a training set of synthetic scans with exact labels."""

import argparse
from pathlib import Path

from angiolift.errors import InputError
from angiolift.files import refuse_used_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=["head", "neck"], help="neck: only the carotids are labelled")
    parser.add_argument("--output", required=True, type=Path, help="a new folder, for images/ and labels/")
    parser.add_argument("--count", type=int, default=20, help="how many scans (default: 20)")
    parser.add_argument("--seed", type=int, default=0, help="the first scan's seed (default: 0)")


def run(options: argparse.Namespace) -> None:
    from tqdm import tqdm

    from angiolift.io import read_scan, save_mask
    from angiolift.phantoms import head_phantom, neck_phantom

    if options.count < 1 or options.seed < 0:
        raise InputError("--count must be 1 or more, and --seed 0 or more")
    refuse_used_folder(options.output)
    for seed in tqdm(range(options.seed, options.seed + options.count), unit="scan", disable=None):
        phantom = head_phantom(seed) if options.kind == "head" else neck_phantom(seed)
        scan = read_scan(drawn := phantom.scan())
        for folder, image in (("images", drawn), ("labels", phantom.mask())):
            save_mask(image, options.output / folder / f"{options.kind}{seed:04d}.nii.gz", scan=scan)
    print(f"Wrote {options.count} {options.kind} phantoms to {options.output}")
