"""Which scans a cohort holds."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from angiolift import ranks
from angiolift.cohort import bids
from angiolift.cohort.records import RECORDS_FOLDER, records_by_output
from angiolift.errors import InputError
from angiolift.files import absolute
from angiolift.io import ScanSource, list_scans
from angiolift.io.names import is_folder


def find_cohort(source: Path, series: int | str | None = None) -> list[ScanSource]:
    """The scans in a folder, at any depth, less what earlier runs wrote. A file is a cohort of one.

    An entry that may be a scan, but cannot be read, is listed with its `fault`.
    """
    if not os.path.lexists(source):
        raise InputError(f"{source}: no such file or folder")
    if angiograms := _bids_angiograms(source):
        if series is not None:
            raise InputError(f"{source}: is a BIDS data set, and --series is for DICOM; leave it out")
        return angiograms
    scans = _entries(source, series)
    above = {folder for scan in scans for folder in scan.path.parents if folder.is_relative_to(source)}
    outputs = (folder for folder in above if os.path.lexists(folder / RECORDS_FOLDER))
    ours = {path for output in outputs for path in records_by_output(output)}
    if not (scans := [scan for scan in scans if scan.path not in ours]):
        raise InputError(f"{source}: holds no scans; give a folder with image files or DICOM studies")
    return scans


def _entries(source: Path, series: int | str | None = None) -> list[ScanSource]:
    listing = list_scans(source, series)
    unread = [ScanSource(path, fault=f"{path}: {why}") for path, why in listing.passed_over]
    return sorted([*listing.scans, *unread], key=lambda scan: scan.path)


def _bids_angiograms(source: Path) -> list[ScanSource]:
    """Those of a data set's root, or of one subject's folder; none for any other path."""
    if not source.is_dir() or not (root := bids.root_of(source)):
        return []
    if root != absolute(source):
        return list(_angiograms_under(source))
    found = {
        path.name: list(_angiograms_under(path)) for path in sorted(source.glob("sub-*")) if path.is_dir()
    }
    without = [name for name, scans in found.items() if not scans]
    if len(without) == len(found):
        raise InputError(
            f"{source}: a BIDS data set with no sub-*/anat/*_angio image; give the scans' own folder"
        )
    if without and not ranks.rank():
        some = ", ".join(without[:5]) + (", ..." if len(without) > 5 else "")
        print(f"{source}: {len(without)} of {len(found)} subjects have no *_angio image: {some}")
    return [scan for scans in found.values() for scan in scans]


def _angiograms_under(folder: Path) -> Iterator[ScanSource]:
    """One whose name breaks the rules fails, as does a folder that may hold one: none is passed over."""
    for scan in _entries(folder):
        if bids.is_angiogram(scan.path) or (scan.fault and is_folder(scan.path)):
            yield scan
        elif "_angio" in scan.path.name.lower() and "_part-" not in scan.path.name:
            yield replace(scan, fault=f"{scan.path}: not a BIDS name, such as sub-01_angio.nii.gz; rename it")
