"""List each angiogram of many studies and patients as a scan of its own, in one pass over the headers."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from angiolift.errors import InputError
from angiolift.io.archive import open_zip
from angiolift.io.dicom.choice import by_study, choose_all, home_of
from angiolift.io.dicom.export import MOST_DAMAGED_IN_A_ZIP, Export, read_export
from angiolift.io.dicom.frames import Frame
from angiolift.io.dicom.privacy import libraries_silenced
from angiolift.io.dicom.read import read_listed
from angiolift.io.dicom.series import Series
from angiolift.io.load import read_listed_scan
from angiolift.io.source import ScanSource

Study = list[Series]


def list_files(files: Sequence[Path], wanted: int | str | None, name: Path | None = None) -> list[ScanSource]:
    """A study goes by the deepest folder that holds all of it, unless all go by one `name`."""
    with libraries_silenced():
        return _list(read_export(files), wanted, name)


def list_zip(path: Path, wanted: int | str | None) -> list[ScanSource]:
    with libraries_silenced(), open_zip(path) as members:
        export = read_export(members, MOST_DAMAGED_IN_A_ZIP)
        return [replace(source, files=(path,)) for source in _list(export, wanted, path)]


def _list(export: Export, wanted: int | str | None, name: Path | None) -> list[ScanSource]:
    studies = [copy for study in by_study(export.series) for copy in _copies(study)]
    studies_under = Counter(above for study in studies for above in _folders_above(study))
    found: dict[Path, list[tuple[int, str, ScanSource]]] = defaultdict(list)
    for number, study in enumerate(studies):
        for series, source in _sources(study, export, wanted, name, studies_under):
            found[source.path].append((number, series.acquisition.series_number if series else "", source))
    return [source for sharing in found.values() for source in _told_apart(sharing)] + _strays(export)


def _strays(export: Export) -> list[ScanSource]:
    """A damaged file fails the series beside it. With none, one for each folder must still be reported."""
    beside = {folder for series in export.series for folder in series.folders}
    faults = {path: f"{path}: not DICOM. Copy or export it again." for path in export.misnamed}
    faults |= export.damaged
    strays = {path.parent: path for path in faults if path.parent not in beside}
    return [ScanSource(path, files=(path,), fault=faults[path]) for path in strays.values()]


def _sources(
    study: Study, export: Export, wanted: int | str | None, name: Path | None, studies_under: Counter[Path]
) -> Iterator[tuple[Series | None, ScanSource]]:
    def path_of(series: Series) -> Path:
        """Where a study has no folder of its own, the series' folder, or else its first slice."""
        if name or studies_under[home_of(study)] == 1:
            return name or home_of(study)
        is_mixed_in = len(series.folders) == 1 and studies_under[home_of([series])] > 1
        return series.frames[0].instance.path if is_mixed_in else home_of([series])

    try:
        chosen = choose_all(study, wanted, path_of(study[0]))
    except InputError as error:
        files = tuple(instance.path for series in study for instance in series.instances)
        yield None, ScanSource(path_of(study[0]), files=files, fault=str(error))
        return
    for series in chosen:
        path, files = path_of(series), tuple(instance.path for instance in series.instances)
        notes = Export(study, misnamed=export.misnamed).notes_on(series)
        fault = next((cause for file, cause in export.damaged.items() if file.parent in series.folders), "")
        reader = partial(read_listed_scan, read_listed, path, files, notes)
        yield series, ScanSource(path, files=files, fault=fault, reader=reader)


def _told_apart(sharing: list[tuple[int, str, ScanSource]]) -> Iterator[ScanSource]:
    """Scans of one path get a part: the study's place in time, and the scanner's series number."""
    studies = list(dict.fromkeys(study for study, _, _ in sharing))
    uses: Counter[str] = Counter()
    for study, series_number, source in sharing:
        part = f"study-{studies.index(study) + 1}_" if len(studies) > 1 else ""
        part += f"series-{series_number or 0}"
        uses[part] += 1
        yield replace(source, part=part + f"-{uses[part]}" * (uses[part] > 1)) if len(sharing) > 1 else source


def _folders_above(study: Study) -> set[Path]:
    return {above for series in study for folder in series.folders for above in (folder, *folder.parents)}


def _copies(study: Study) -> list[Study]:
    """Split a study that is in several folders at once: copied whole, or sharing its UIDs with another's."""
    if all(len(series.folders) == 1 for series in study):
        return [study]
    depth = len(home_of(study).parts)
    branches: dict[tuple[str, ...], dict[Series, list[Frame]]] = defaultdict(lambda: defaultdict(list))
    seen: dict[Hashable, dict[tuple[str, ...], Hashable]] = defaultdict(dict)  # Each image, in each branch.
    for series in study:
        for frame in series.filed:
            branch = frame.instance.path.parent.parts[depth : depth + 1]
            branches[branch][series].append(frame)
            image = series, frame.kind, frame.instance.number or frame.position, frame.index
            seen[image][branch] = frame.instance.uid, frame.position
    are_copies = all(len(places) == len(branches) for places in seen.values())
    are_strangers = any(len(set(places.values())) > 1 for places in seen.values())
    if () in branches or not (are_copies or are_strangers):
        return [study]
    split = [[replace(series, filed=frames) for series, frames in own.items()] for own in branches.values()]
    return [copy for branch_study in split for copy in _copies(branch_study)]
