"""Which scans a cohort holds, and the name under which each one's results are kept."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from angiolift.cohort.records import RECORDS_FOLDER, recorded_outputs
from angiolift.errors import InputError
from angiolift.io import find_scans, scan_name

PROBABILITIES = "_probabilities"


@dataclass(frozen=True)
class Job:
    name: str  # unique in its cohort: the scan's path below the input folder, with "/" and no image suffix
    source: Path


def find_cohort(source: Path) -> list[Path]:
    """The scans in a folder, at any depth, less what earlier runs wrote. A file is a cohort of one."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    if not source.is_dir():
        return [source]
    scans = find_scans(source)
    folders = {folder for scan in scans for folder in scan.parents if folder.is_relative_to(source)}
    ours = set().union(*(recorded_outputs(f) for f in folders if (f / RECORDS_FOLDER).is_dir()))
    scans = [scan for scan in scans if scan not in ours]
    if not scans:
        raise InputError(f"{source}: holds no scans; give a folder with image files or DICOM studies")
    return scans


def name_jobs(scans: Sequence[Path], root: Path) -> list[Job]:
    """Names mirror the input's folders, so they do not change when the cohort grows."""
    folders = [scan.parent.relative_to(root) if root in scan.parents else Path() for scan in scans]
    short = [(folder / scan_name(scan)).as_posix() for folder, scan in zip(folders, scans, strict=True)]
    # a.nii and a.nrrd keep their suffixes. Letter case does not tell files apart on every disk.
    uses = Counter(name.casefold() for name in short)
    jobs = []
    taken: Counter[str] = Counter()
    for scan, folder, name in zip(scans, folders, short, strict=True):
        if uses[name.casefold()] > 1:
            name = (folder / scan.name).as_posix()
        taken[name.casefold()] += 1
        copy = taken[name.casefold()]
        jobs.append(Job(name if copy == 1 else f"{name}-{copy}", scan))
    return jobs


def probabilities_path(mask: Path) -> Path:
    return mask.with_name(f"{scan_name(mask)}{PROBABILITIES}.nii.gz")
