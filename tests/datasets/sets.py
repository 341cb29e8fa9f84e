import numpy as np

from tests.io.builders import volume, write_nifti

VESSELS = volume() > 800


def write_set(root, count, images="images", labels="labels", ending="", first=0):
    for number in range(first, first + count):
        write_nifti(root / images / f"s{number:02}{ending}.nii.gz", volume() + number)
        write_nifti(root / labels / f"s{number:02}.nii.gz", VESSELS.astype(np.uint8))
    return root


def names(cases):
    return [case.name for case in cases]


def sizes(split):
    return len(split.train), len(split.val), len(split.test)
