"""Which of the user's own masks belongs to which scan."""

from pathlib import Path

from angiolift.datasets.pairing import pair_by_name
from angiolift.errors import InputError
from angiolift.io import find_masks


class GivenMasks:
    """A folder of masks that are named like the scans of `source`, or one file for its one scan.

    Attributes:
        scans: Those found, less the masks, whose folder may lie inside the scans' own.
    """

    def __init__(self, location: Path, source: Path, found: list[Path]) -> None:
        masks = {path.resolve() for path in ([location] if location.is_file() else find_masks(location))}
        if not masks:
            raise InputError(f"{location}: holds no masks; give a folder such as `angiolift segment` writes")
        self.scans = [scan for scan in found if scan.resolve() not in masks]
        if not self.scans:
            raise InputError(f"{source}: holds only the masks; keep scans and masks in separate folders")
        self._faults: list[str] = []
        if location.is_dir():
            cases = pair_by_name(
                self.scans, source if source.is_dir() else source.parent, location, self._faults
            )
            self._masks = {case.image: case.label for case in cases}
        elif len(self.scans) == 1:
            self._masks = {self.scans[0]: location}
        else:
            raise InputError(f"{location}: is one mask for {len(self.scans)} scans; give a folder of masks")

    def __contains__(self, scan: Path) -> bool:
        return scan in self._masks

    def __getitem__(self, scan: Path) -> Path:
        if scan not in self:
            raise InputError(next(fault for fault in self._faults if fault.startswith(f"{scan}:")))
        return self._masks[scan]
