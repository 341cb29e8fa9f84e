"""A scan with its label, and the loading that finds every faulty one."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from nibabel.nifti1 import Nifti1Image

from angiolift.errors import InputError, refuse
from angiolift.io import align_to, load_mask, load_scan, not_finite_notes, vessel_voxels, voxels
from angiolift.painting.pictures import painted_name

Result = TypeVar("Result")


@dataclass(frozen=True)
class Case:
    name: str
    image: Path
    label: Path  # A 3D label, or one of the three pictures of a painted one.

    @property
    def is_painted(self) -> bool:
        return painted_name(self.label) is not None


def load_case(case: Case, *, label_values: Collection[float] | None = None) -> tuple[Nifti1Image, np.ndarray]:
    """The scan, and on its grid the voxels whose label is in `label_values` (by default, not zero)."""
    scan = load_scan(case.image)
    if case.is_painted:
        from angiolift.painting.lifting import load_painted  # SciPy is slow to import.

        return scan, load_painted(case.label, scan)
    return scan, vessel_voxels(align_to(load_mask(case.label), scan), label_values)


def load_cases(
    cases: Sequence[Case],
    convert: Callable[[Case, Nifti1Image, np.ndarray], Result],
    label_values: Collection[float] | None = None,
    *,
    known_faults: Sequence[str] = (),
) -> list[Result]:
    """Read each case once and keep only `convert(case, scan, label)`.

    Raises:
        InputError: One error that lists `known_faults` and every case that cannot be used.
    """
    if not cases and not known_faults:
        raise InputError("the set is empty. Give at least one scan with its label.")
    results, faults, has_vessels = [], list(known_faults), []
    for case in cases:
        try:
            scan, label = load_case(case, label_values=label_values)
            for note in (*scan.extra["notes"], *not_finite_notes(voxels(scan))):
                logging.getLogger(__name__).warning("%s: %s", case.image, note)
            has_vessels.append(label.any())
            results.append(convert(case, scan, label))
        except InputError as error:
            faults.append(str(error))
    if has_vessels and not any(has_vessels):
        wanted = "" if label_values is None else f" of the values {', '.join(map(str, label_values))}"
        faults.append(f"{cases[0].label.parent}: all labels are empty{wanted}. Check the files and values.")
    refuse(faults)
    return results
