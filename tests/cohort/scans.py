"""Small phantoms on disk, and the interfaces that lead to their masks."""

import csv
from functools import cache

import nibabel
import numpy as np

from angiolift.cli import main
from angiolift.files import BUNDLE_ROOT
from angiolift.phantoms import head_phantom


@cache
def phantom(seed=0):
    return head_phantom(seed, spacing=0.8, shape=(52, 44, 36))


def stored(seed=0):
    """A phantom as a scanner would store it."""
    return (phantom(seed).image * (4000 / phantom(seed).image.max())).astype(np.int16)


def write_scan(path, seed=0, axes="RAS", label=False):
    made = phantom(seed)
    image = nibabel.Nifti1Image(made.label.astype(np.uint8) if label else made.image, made.affine)
    ras, wanted = map(nibabel.orientations.axcodes2ornt, ("RAS", axes))
    path.parent.mkdir(parents=True, exist_ok=True)
    image.as_reoriented(nibabel.orientations.ornt_transform(ras, wanted)).to_filename(path)
    return path


def write_set(folder, count, first=0):
    for seed in range(first, first + count):
        path = write_scan(folder / "images" / f"s{seed}.nii.gz", seed % 2, "LPS")
        if seed > 1:  # No two scans of a set may be the same.
            first_copy = nibabel.load(path)
            brighter = np.float32(first_copy.dataobj) * np.float32(1 + seed / 64)
            nibabel.Nifti1Image(brighter, first_copy.affine).to_filename(path)
        write_scan(folder / "labels" / f"s{seed}.nii.gz", seed % 2, "SRA", label=True)
    return folder


def named_by_side(mask):
    """A mask whose first half a user has named R-MCA, and the rest L-MCA."""
    voxels = np.asarray(mask.dataobj).astype(np.uint8) * 7
    places = tuple(axis[: len(axis) // 2] for axis in np.nonzero(voxels))
    voxels[places] = 5
    return nibabel.Nifti1Image(voxels, mask.affine)


def in_ras(path):
    return np.asarray(nibabel.as_closest_canonical(nibabel.load(path)).dataobj)


def dice(first, second):
    return 2 * np.sum((first > 0) & (second > 0)) / (np.sum(first > 0) + np.sum(second > 0))


def read_table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def command(*arguments):
    main([str(argument) for argument in arguments])


def run_config(name, **overrides):
    import monai.bundle

    monai.bundle.run(config_file=str(BUNDLE_ROOT / "configs" / name), logging_file=False, **overrides)


def other_model(folder, shift=1.0):
    """A run whose masks are a little larger than the shipped model's."""
    from angiolift.pipeline.model import load_model, save_model

    model = load_model()
    model.network.voxels.logits.bias.data += shift
    save_model(folder, model.network.state_dict(), model.info)
    return folder
