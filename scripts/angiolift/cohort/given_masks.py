"""Which of the user's own masks belongs to which scan."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from angiolift.cohort import bids
from angiolift.cohort.jobs import PROBABILITIES, Job
from angiolift.cohort.records import RECORDS_FOLDER, fingerprint, records_by_output
from angiolift.datasets.pairing import pair_by_name
from angiolift.errors import InputError
from angiolift.io import Label, Scan, ScanSource, find_masks, read_label, scan_name

_NO_MASKS = (PROBABILITIES, "_probseg", ".aneurysms")  # What is written beside them.


def list_masks(folder: Path) -> list[Path]:
    masks = [path for path in find_masks(folder) if not scan_name(path).endswith(_NO_MASKS)]
    if not masks:
        raise InputError(f"{folder}: holds no masks; give a folder such as `angiolift segment` writes")
    return masks


def read_given(masks: Sequence[Path], scan: Scan | None) -> Label:
    """The first is read. Others, such as the plain mask beside a BIDS dseg, must mark the same voxels."""
    label = read_label(masks[0], scan)
    for other in masks[1:]:
        if not np.array_equal(label.vessels(), read_label(other, label).vessels()):
            raise InputError(f"{masks[0]}: marks other voxels than {other.name}; keep the corrected one only")
    return label


class GivenMasks:
    """A folder of masks that are named like the scans of `source`, or one file for its one scan.

    Attributes:
        scans: Those found, less the masks, whose folder may lie inside the scans' own.
    """

    def __init__(self, location: Path, source: Path, found: Sequence[ScanSource]) -> None:
        self.location = location
        masks = [location] if location.is_file() else list_masks(location)
        places = set(map(Path.resolve, masks if location.is_file() else find_masks(location)))
        self.scans = [scan for scan in found if scan.path.resolve() not in places]
        if not self.scans:
            raise InputError(f"{source}: holds only the masks; keep scans and masks in separate folders")
        place = location.resolve()
        outputs = (path for path in (place, *place.parents) if (path / RECORDS_FOLDER).is_dir())
        self._records = records_by_output(next(outputs, location))
        self._faults: list[str] = []
        self._by_name, self._by_file_name = defaultdict(list), defaultdict(list)
        if location.is_file():
            if len(self.scans) > 1:
                raise InputError(
                    f"{location}: is one mask for {len(self.scans)} scans; give a folder of masks"
                )
            self._paired = {self.scans[0].path: location}
            return
        for mask in masks:
            self._by_name[mask.relative_to(location).with_name(scan_name(mask)).as_posix()].append(mask)
            self._by_file_name[scan_name(mask)].append(mask)
        whole = [scan.path for scan in self.scans if not scan.part]
        cases = pair_by_name(whole, source if source.is_dir() else source.parent, location, self._faults)
        self._paired = {case.image: case.label for case in cases}

    def find(self, job: Job) -> list[Path]:
        """For `read_given`; none if no single mask is this scan's."""
        if bids.parse(job.name)[1] == "angio":
            names = (PurePosixPath(bids.derived_name(job.name, suffix)).name for suffix in ("dseg", "mask"))
            if derived := [mask for name in names for mask in self._by_file_name.get(name, ())]:
                return derived
        if len(exact := self._by_name.get(job.name, [])) == 1:
            return [*self._by_name.get(f"{job.name}.seg", ()), *exact]  # 3D Slicer saves a correction so.
        return [self._paired[job.source.path]] if job.source.path in self._paired else []

    def doubts(self, mask: Path, scan: ScanSource) -> list[str]:
        """Names and grids can agree between patients, but a mask's own folder remembers its scan."""
        record = self._records.get(mask.resolve())
        if record and record.place and record.scan != fingerprint(scan.files):
            return [f"{mask} was made from {record.source}, and this scan's content is not the same"]
        return []

    def __getitem__(self, job: Job) -> list[Path]:
        if masks := self.find(job):
            return masks
        own = (fault for fault in self._faults if fault.startswith(f"{job.source.path}:"))
        raise InputError(next(own, f"{job.source.path}: no single mask named {job.name} in {self.location}"))
