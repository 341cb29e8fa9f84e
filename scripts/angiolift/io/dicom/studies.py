"""Tell the DICOM studies of a cohort apart, each by one path that `load_scan` takes."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from angiolift.errors import InputError
from angiolift.io.dicom.export import open_export, read_instance, read_instances
from angiolift.io.dicom.privacy import libraries_silenced
from angiolift.io.dicom.series import group_series, volumes_among
from angiolift.io.names import image_suffix


class _Image(NamedTuple):
    path: Path
    study: tuple[str, str]
    series: str
    instance: str


def find_studies(files: list[Path]) -> list[Path]:
    """A study goes by the deepest folder that holds all of it, or by its zip."""
    with libraries_silenced():
        found = [path for path in files if image_suffix(path) == ".zip" and _holds_dicom(path)]
        images, damaged = _identify([path for path in files if image_suffix(path) != ".zip"])
        by_study, studies_under = defaultdict(list), defaultdict(set)
        for image in images:
            by_study[image.study].append(image)
            for folder in image.path.parents:
                studies_under[folder].add(image.study)
        for study in by_study.values():
            for copy in _copies(study):
                home = _home([image.path for image in copy])
                found += [home] if len(studies_under[home]) == 1 else _volumes(copy, studies_under)
    # A damaged file fails the study beside it. With none, it must still be reported.
    found += {path.parent: path for path in damaged if not studies_under[path.parent]}.values()
    return list(set(found))


def _holds_dicom(archive: Path) -> bool:
    try:
        with open_export(archive) as files:
            return any(instance and instance.is_image for instance in map(read_instance, files))
    except InputError:
        return True  # Reading it will say what is wrong.


def _identify(files: list[Path]) -> tuple[list[_Image], list[Path]]:
    images, damaged = [], []
    for path in files:
        try:
            instance = read_instance(path)
        except InputError:
            damaged.append(path)
            continue
        if instance and instance.is_image:
            header = instance.header
            # Some anonymisers give every patient the same study.
            study = str(header.get("StudyInstanceUID")), str(header.get("PatientID"))
            images.append(
                _Image(path, study, str(header.SeriesInstanceUID), str(header.get("SOPInstanceUID")))
            )
    return images, damaged


def _copies(study: list[_Image]) -> list[list[_Image]]:
    """Split a study that was copied into several folders."""
    depth = len(_home([image.path for image in study]).parts)
    branches, branches_with = defaultdict(list), defaultdict(set)
    for image in study:
        branch = image.path.parent.parts[depth : depth + 1]
        branches[branch].append(image)
        branches_with[image.instance].add(branch)
    if () in branches or all(len(places) == 1 for places in branches_with.values()):
        return [study]
    return [copy for branch in branches.values() for copy in _copies(branch)]


def _volumes(study: list[_Image], studies_under: dict[Path, set]) -> list[Path]:
    """For a study with no folder of its own: each volume's folder, or else one of its slices."""
    try:
        volumes = volumes_among(group_series(read_instances(image.path for image in study)))
    except Exception:
        return [study[0].path]  # Reading it will say what is wrong, and the other studies go on.
    paths = []
    for series in volumes:
        files = [Path(str(frame.instance.file)) for frame in series.frames]
        home = _home(files)
        is_mixed_in = len(studies_under[home]) > 1 and all(file.parent == home for file in files)
        paths.append(files[0] if is_mixed_in else home)
    return paths


def _home(files: list[Path]) -> Path:
    return Path(os.path.commonpath({file.parent for file in files}))
