"""What a series' tags say it is: a localiser or MIP, an angiogram, a copy of one, or another scan."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from angiolift.io.dicom.frames import Acquisition
from angiolift.io.dicom.series import FEWEST_SLICES, Series, is_magnitude, is_slice


def _words(pattern: str) -> re.Pattern[str]:
    """Digits and underscores part words too, as in TOF_3D."""
    return re.compile(rf"(?<![a-z])({pattern})(?![a-z])", re.IGNORECASE)


_LOCALISER_NAME = re.compile(r"locali[sz]er|scout|survey|3.?pl(ane)?.?loc", re.IGNORECASE)
_MIP_NAME = re.compile(r"(?<![a-z])mip", re.IGNORECASE)
_ANGIOGRAM_NAME = _words(
    r"[a-z]*tof|time.of.flight|(ce|nce)?mra|[a-z]*angio[a-z]*|cta|(circle.of.)?willis|cow|[a-z]?3di|pca|"
    r"motsa|inhance|fl3d.?ce"
)
_TIME_OF_FLIGHT_SEQUENCE = re.compile(r"tof|fl3d\d?r?_?t\d", re.IGNORECASE)
_VEIN_NAME = _words(r"mrv|veno[a-z]*|sinus")
_OTHER_NAME = _words(
    r"[a-z]?t[12]w?|pdw?|[a-z]*flair|stir|[tf]se|space|cube|vista|mp2?.?rage|bravo|tfe|vibe|ciss|fiesta|"
    r"swip?|swan|qsm|dwi|dti|adc|trace[a-z]*|diff[a-z]*|perf[a-z]*|p?c?asl|bold|fmri|field.?map"
)
_BEFORE_CONTRAST_NAME = _words(r"pre|mask")
_COPY_NAME = _words(r"mpr|reformat[a-z]*|rfmt|mips?|minip|vrt?|nd$")  # ND: before distortion correction.
_COPY_KINDS = {
    "MPR",
    "REFORMATTED",
    "CSA MPR",
    "CSA MPR THICK",
    "CSA MIP THIN",
    "RESAMPLED",
    "MIN IP",
    "MNIP",
}
_ANGIOGRAM_KINDS = {"ANGIO", "TOF", "M_PCA"}
_OTHER_SEQUENCE_KINDS = {"SE", "IR", "EP", "SPIN"}

_MOST_SLICES_IN_A_LOCALISER_PLANE = 15
_COARSEST_PIXEL_MM, _COARSEST_SLICES_MM = 1.0, 2.0


class Evidence(IntEnum):
    AGAINST = 0
    NONE = 1
    LIKELY = 2  # By its timing; or stated, but 2D, coarse or before contrast.
    STATED = 3


def volumes_among(found: Sequence[Series]) -> list[Series]:
    """The series that are meant as volumes. A broken one counts, lest another silently stand in for it."""
    return [series for series in found if not is_auxiliary(series)] or list(found)


def angiograms_among(volumes: Sequence[Series]) -> list[Series]:
    """Of one study's volumes, those with the best claim to be an angiogram as it was acquired."""
    evidence = {series: evidence_for(series) for series in volumes}
    if likely := [series for series in volumes if evidence[series] >= Evidence.LIKELY]:
        claim = {s: (not is_copy(s), evidence[s], "DERIVED" not in s.frames[0].kind) for s in likely}
        return [series for series in likely if claim[series] == max(claim.values())]
    # An anonymiser may have left no sign. The one fine volume that is nothing else is judged by its content.
    unknown = [s for s in volumes if evidence[s] == Evidence.NONE and _is_fine(s) and not is_copy(s)]
    return unknown if len(unknown) == 1 else []


def is_auxiliary(series: Series) -> bool:
    """Localisers, the scanner's own MIPs, and screen captures."""
    placed = [frame for frame in series.frames if frame.is_placed]
    if len(placed) < FEWEST_SLICES or not placed[0].pixels.is_grey:
        return True
    name = series.acquisition.name
    if not is_slice(placed[0]) or _LOCALISER_NAME.search(name):
        return True
    if "DERIVED" in placed[0].kind and _MIP_NAME.search(name):
        return True
    # Many vendors mark neither. A few slices in each of several planes give them away.
    cosines = np.array([frame.orientation for frame in placed])
    planes = Counter(map(tuple, cosines.round(2)))
    return np.ptp(cosines, axis=0).max() > 0.5 and max(planes.values()) <= _MOST_SLICES_IN_A_LOCALISER_PLANE


def is_copy(series: Series) -> bool:
    """A reformat, or a stack of thin MIPs, made from another series."""
    return bool(series.frames[0].kind & _COPY_KINDS or _COPY_NAME.search(series.acquisition.name))


def evidence_for(series: Series) -> Evidence:
    acquisition, first = series.acquisition, series.frames[0]
    is_named = bool(_ANGIOGRAM_NAME.search(acquisition.name))
    if is_auxiliary(series) or not is_magnitude(first) or _VEIN_NAME.search(acquisition.name):
        return Evidence.AGAINST
    if not is_named and _OTHER_NAME.search(acquisition.name):
        return Evidence.AGAINST
    if not _OTHER_SEQUENCE_KINDS.isdisjoint(acquisition.sequence_kinds.split("\\")):
        # Some sites name every series after the examination, and a few angiograms do use such sequences.
        return Evidence.NONE if is_named and acquisition.is_flagged_angio else Evidence.AGAINST
    is_stated = (
        is_named
        or acquisition.is_flagged_angio
        or first.kind & _ANGIOGRAM_KINDS
        or _TIME_OF_FLIGHT_SEQUENCE.search(acquisition.sequence_name)
    )
    is_usable = _is_fine(series) and not _BEFORE_CONTRAST_NAME.search(acquisition.name)
    if is_stated:
        return Evidence.STATED if is_usable else Evidence.LIKELY
    if not (acquisition.repetition_ms and acquisition.echo_ms and acquisition.flip_degrees):
        return Evidence.NONE
    return Evidence.LIKELY if is_usable and _is_timed_for_bright_blood(acquisition) else Evidence.AGAINST


def _is_fine(series: Series) -> bool:
    positions = np.array(sorted({frame.position for frame in series.frames if frame.is_placed}))
    if series.acquisition.is_2d or len(positions) < 2:
        return False
    slice_step = np.linalg.norm(np.ptp(positions, axis=0)) / (len(positions) - 1)
    pixel = max(series.frames[0].pixel_spacing, default=np.inf)
    return bool(pixel <= _COARSEST_PIXEL_MM and slice_step <= _COARSEST_SLICES_MM)


def _is_timed_for_bright_blood(acquisition: Acquisition) -> bool:
    """Time of flight, or the first pass of a contrast agent. SWI has later echoes, and T1 lower angles."""
    repetition, echo, flip = acquisition.repetition_ms, acquisition.echo_ms, acquisition.flip_degrees
    is_time_of_flight = 15 <= repetition <= 60 and echo <= 8 and 12 <= flip <= 35
    return is_time_of_flight or (acquisition.has_contrast_agent and repetition <= 7 and flip >= 20)
