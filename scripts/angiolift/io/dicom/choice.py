"""Choose the series to read: by its tags, or by the user's number or text."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

from angiolift.errors import InputError
from angiolift.io.dicom.angiograms import angiograms_among, is_auxiliary, volumes_among
from angiolift.io.dicom.series import Series
from angiolift.io.names import printable

_MOST_LISTED = 50


def choose_all(found: Sequence[Series], wanted: int | str | None, source: object) -> list[Series]:
    """Every angiogram, or every match of `wanted`. Refuses, with a list, if there is none."""
    if not found:
        raise InputError(f"{source}: holds no DICOM images. Give a DICOM series, or an image file itself.")
    volumes = volumes_among(found)
    if wanted is None:
        chosen = volumes if len(volumes) == 1 else _angiograms(volumes)
        kind = (
            "series, none like a 3D volume" if is_auxiliary(volumes[0]) else "volumes, none a clear angiogram"
        )
        cause = f"holds {len(volumes)} {kind}"
    elif str(wanted).lstrip("-").isdecimal():
        chosen = [series for place, series in enumerate(volumes, 1) if place == int(wanted)]
        cause = f"has no series {wanted}"
    else:
        names, part = (
            {series: series.acquisition.name.casefold() for series in volumes},
            str(wanted).casefold(),
        )
        matches = [s for s in volumes if names[s] == part] or [s for s in volumes if part in names[s]]
        chosen = _angiograms(matches) or matches
        cause = f'has no series with "{printable(wanted)}" in its name'
    if not chosen:
        raise _pick_one(volumes, source, cause)
    return chosen


def choose_one(found: Sequence[Series], wanted: int | str | None, source: object) -> Series:
    chosen, volumes = choose_all(found, wanted, source), volumes_among(found)
    if wanted is None and (patients := len({series.patient for series in volumes})) > 1:
        raise _pick_one(volumes, source, f"holds scans of {patients} patients", can_take_each=True)
    if len(chosen) > 1:
        kind = "angiograms" if wanted is None else f'series with "{printable(wanted)}" in their names'
        raise _pick_one(volumes, source, f"holds {len(chosen)} {kind}", can_take_each=True)
    return chosen[0]


def by_study(found: Iterable[Series]) -> list[list[Series]]:
    """The earliest study first."""
    studies: dict[Hashable, list[Series]] = defaultdict(list)
    for series in found:
        studies[series.study].append(series)
    return sorted(studies.values(), key=lambda study: study[0].instances[0].identity.study_time)


def home_of(found: Iterable[Series]) -> Path:
    """The deepest folder that holds them all."""
    return Path(os.path.commonpath({folder for series in found for folder in series.folders}))


def _angiograms(volumes: Sequence[Series]) -> list[Series]:
    return [series for study in by_study(volumes) for series in angiograms_among(study)]


def _pick_one(
    volumes: Sequence[Series], source: object, cause: str, can_take_each: bool = False
) -> InputError:
    angiograms, places = _angiograms(volumes), _places(volumes)
    lines = [
        f"  {number}: {series}{', angiogram' if series in angiograms else ''}{places[series.study]}"
        for number, series in enumerate(volumes[:_MOST_LISTED], 1)
    ]
    if len(volumes) > _MOST_LISTED:
        lines.append(f"  and {len(volumes) - _MOST_LISTED} more")
    otherwise = ", or give a folder as the output to take each" if can_take_each else ""
    return InputError("\n".join([f"{source}: {cause}. Pick one with --series N|TEXT{otherwise}:", *lines]))


def _places(volumes: Sequence[Series]) -> dict[Hashable, str]:
    """What tells each study from the others: counts and folders, but no tag of the patient's."""
    studies, root = by_study(volumes), home_of(volumes)
    patients = list(dict.fromkeys(study[0].patient for study in studies))
    places = {}
    for number, study in enumerate(studies, 1):
        patient = f" of patient {patients.index(study[0].patient) + 1}" if len(patients) > 1 else ""
        folder = f", in {home.relative_to(root)}" if (home := home_of(study)) != root else ""
        places[study[0].study] = f"; study {number}{patient}{folder}" if len(studies) > 1 else ""
    return places
