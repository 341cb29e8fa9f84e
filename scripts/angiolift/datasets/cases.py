"""A scan with its label, and the loading that finds every faulty one."""

import hashlib
import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from angiolift.errors import InputError, refuse
from angiolift.io import Scan, not_finite_notes, read_label, read_scan
from angiolift.painting.pictures import painted_name


@dataclass(frozen=True)
class Case:
    name: str
    image: Path
    label: Path  # A 3D label, or one of the three pictures of a painted one.
    part: str = field(default="", compare=False)  # Of a split, such as "training".

    def __post_init__(self) -> None:
        for name in ("image", "label"):  # MONAI's datalists hold text.
            object.__setattr__(self, name, Path(getattr(self, name)))

    @property
    def is_painted(self) -> bool:
        return painted_name(self.label) is not None


def load_case(case: Case, *, label_values: Collection[float] | None = None) -> tuple[Scan, np.ndarray]:
    """The scan, and on its grid the voxels whose label is in `label_values` (by default, not zero)."""
    scan = read_scan(case.image)
    if case.is_painted:
        from angiolift.painting.lifting import load_painted  # SciPy is slow to import.

        return scan, load_painted(case.label, scan)
    label = read_label(case.label, scan)
    if np.array_equal(scan.voxels, label.voxels):
        raise InputError(f"{case.image}: the same as its label, {case.label}. Give the scan as the image.")
    _tell(case.label, label.notes)
    return scan, label.vessels(label_values)


def load_cases[Result](
    cases: Sequence[Case],
    convert: Callable[[Case, Scan, np.ndarray], Result],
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
    first_with: dict[bytes, Case] = {}
    for case in cases:
        try:
            scan, label = load_case(case, label_values=label_values)
            _tell(case.image, [*scan.notes, *not_finite_notes(scan.voxels)])
            has_vessels.append(label.any())
            if (first := first_with.setdefault(_fingerprint(scan), case)).part != case.part:
                raise InputError(in_two_parts(first, case))
            results.append(convert(case, scan, label))
        except InputError as error:
            faults.append(str(error))
    if has_vessels and not any(has_vessels):
        faults.append(_no_vessels(cases, label_values))
    refuse(list(dict.fromkeys(faults)))
    return results


def refuse_absent_values(cases: Sequence[Case], label_values: Collection[float] | None) -> None:
    """Before scoring: values that no label has are a slip, and would give Dice 0 throughout."""
    if label_values is None:
        return
    is_read = False
    for case in cases:
        with suppress(InputError, OSError):  # Scoring names each file that cannot be read.
            if read_label(case.label).vessels(label_values).any():
                return
            is_read = True
    if is_read:
        raise InputError(_no_vessels(cases, label_values))


def _no_vessels(cases: Sequence[Case], label_values: Collection[float] | None) -> str:
    wanted = "" if label_values is None else f" of the values {', '.join(f'{v:g}' for v in label_values)}"
    place = cases[0].label if len(cases) == 1 else cases[0].label.parent
    return f"{place}: all labels are empty{wanted}. Check the files and values."


def in_two_parts(first: Case, second: Case) -> str:
    also = "" if first.image == second.image else f", as {first.image},"
    return (
        f"{second.image}: this scan is in the {second.part} part, and{also} in the {first.part} part too. "
        "Keep it in one, since a score on a scan that a model has seen says nothing."
    )


def _fingerprint(scan: Scan) -> bytes:
    """The same for a copy in any format, type and axis order."""
    sample = scan.axes.orient(scan.voxels)[::3, ::3, ::3]
    return hashlib.sha256(sample.astype(np.float32).tobytes()).digest()


def _tell(file: Path, notes: Sequence[str]) -> None:
    for note in notes:
        logging.getLogger(__name__).warning("%s: %s", file, note)
