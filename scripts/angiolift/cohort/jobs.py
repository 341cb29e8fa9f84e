"""The name under which each scan's results are kept."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from angiolift.files import absolute
from angiolift.io import ScanSource, scan_name

PROBABILITIES = "_probabilities"


@dataclass(frozen=True)
class Job:
    name: str  # unique in its cohort: the scan's path below the input folder, with "/" and no image suffix
    source: ScanSource


def place_of(scan: ScanSource) -> str:
    """The same for one scan, whether it was given alone or found in a folder, and from wherever."""
    first = absolute(min(scan.files, default=scan.path))
    return f"{first}#{scan.part}" if scan.part and scan.files == (scan.path,) else str(first)


def name_jobs(scans: Sequence[ScanSource], root: Path, earlier: Mapping[str, str] | None = None) -> list[Job]:
    """Names mirror the input's folders. A scan keeps the name under which `earlier` gives its place."""
    names_at = defaultdict(list)
    for name, place in (earlier or {}).items():
        names_at[place].append(name)
    names: dict[int, str] = {}
    wanted = _mirrored_names(scans, absolute(root))
    for index, scan in enumerate(scans):
        known = names_at.pop(place_of(scan), None) or (
            [] if scan.part else names_at.pop(str(absolute(scan.path)), [])
        )
        if known:
            names[index] = wanted[index] if wanted[index] in known else known[0]
    taken = {name.casefold() for name in names.values()}
    for index, first_choice in enumerate(wanted):
        name, copy = first_choice, 1
        while index not in names and name.casefold() in taken:
            copy += 1
            name = f"{first_choice}-{copy}"
        taken.add(names.setdefault(index, name).casefold())
    return [Job(names[index], scan) for index, scan in enumerate(scans)]


def _mirrored_names(scans: Sequence[ScanSource], root: Path) -> list[str]:
    def name(scan: ScanSource, stem: str) -> str:
        path = absolute(scan.path)
        folder = path.parent.relative_to(root) if root in path.parents else Path()
        return (folder / (f"{stem}_{scan.part}" if scan.part else stem)).as_posix()

    short = [name(scan, scan_name(scan.path)) for scan in scans]
    # a.nii and a.nrrd keep their suffixes. Letter case does not tell files apart on every disk.
    uses = Counter(map(str.casefold, short))
    return [
        own if uses[own.casefold()] == 1 else name(scan, absolute(scan.path).name)
        for scan, own in zip(scans, short, strict=True)
    ]


def probabilities_path(mask: Path) -> Path:
    return mask.with_name(f"{scan_name(mask)}{PROBABILITIES}.nii.gz")
