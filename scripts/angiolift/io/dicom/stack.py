"""Order a series' slices and place them in the patient, or say why they are not one regular volume."""

from collections.abc import Sequence

import numpy as np

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.dicom.frames import Frame
from angiolift.io.dicom.pixels import first_difference
from angiolift.io.geometry import LPS_TO_RAS

_ROUNDING_MM = 0.1  # Covers positions written with one decimal.
_ROUNDING_OF_COSINES = 2e-3
_MAX_TILT_DEGREES = 0.5
_EXPORT_AGAIN = "Export the whole series again."


def stack_slices(frames: Sequence[Frame], source: object) -> tuple[list[Frame], np.ndarray]:
    """One frame for each slice, in order, and the affine from column, row and slice to RAS."""
    for frame in frames:
        checks.check_grey(np.dtype(int), source, 1 if frame.pixels.is_grey else 3)
    if len({frame.pixels[:2] for frame in frames}) > 1:
        raise _mixed("sizes", source)
    directions = directions_of(frames, source)
    slices = _without_repeats(by_height(frames, directions), source)
    checks.volume_shape((*slices[0].pixels[:2], len(slices)), source)
    return slices, place_slices(slices, np.arange(len(slices)), directions, source)


def directions_of(frames: Sequence[Frame], source: object) -> np.ndarray:
    """Row, column and normal as the columns of a rotation: ITK viewers refuse rounded cosines."""
    are_placed = all(frame.is_placed for frame in frames)
    if not (are_placed and np.isfinite([frame.position + frame.orientation for frame in frames]).all()):
        raise InputError(
            f"{source}: its images lack a position, orientation or pixel spacing, as 2D screen captures "
            "do. Export the original slices."
        )
    cosines = np.array([frame.orientation for frame in frames])
    if np.ptp(cosines, axis=0).max() > _ROUNDING_OF_COSINES:
        raise _mixed("orientations", source)
    if np.ptp([frame.pixel_spacing for frame in frames], axis=0).max() > 1e-3:
        raise _mixed("sizes", source)
    row, column = cosines.mean(axis=0).reshape(2, 3)
    left, lengths, right = np.linalg.svd(np.column_stack([row, column, np.cross(row, column)]))
    if np.abs(lengths - 1).max() > 0.02:
        raise InputError(f"{source}: its slice orientation is not two perpendicular axes. {_EXPORT_AGAIN}")
    return left @ right


def by_height(frames: Sequence[Frame], directions: np.ndarray) -> list[list[Frame]]:
    """The frames at each position along the normal, from the lowest."""
    heights = np.array([frame.position for frame in frames]) @ directions[:, 2]
    order = np.argsort(heights, kind="stable")
    steps = np.flatnonzero(np.diff(heights[order]) > checks.SPACING_RANGE_MM[0]) + 1
    return [[frames[index] for index in level] for level in np.split(order, steps)]


def place_slices(
    slices: Sequence[Frame], index: np.ndarray, directions: np.ndarray, source: object, lone_step: float = 1.0
) -> np.ndarray:
    """The affine of a grid that has these slices at these indices. One slice alone is `lone_step` thick."""
    positions = np.array([frame.position for frame in slices]) @ directions  # Along row, column and normal.
    step, first = (
        _fit_line(positions, index, source) if len(slices) > 1 else ((0, 0, lone_step), positions[0])
    )
    between_rows, between_columns = slices[0].pixel_spacing
    affine = np.eye(4)
    affine[:3, :3] = directions @ np.column_stack([(between_columns, 0, 0), (0, between_rows, 0), step])
    affine[:3, 3] = directions @ first
    checks.check_affine(affine, source)
    return LPS_TO_RAS @ affine


def _mixed(what: str, source: object) -> InputError:
    return InputError(f"{source}: mixed slice {what} in one series. Export the 3D volume alone.")


def _without_repeats(levels: list[list[Frame]], source: object) -> list[Frame]:
    """Archives send files twice, and anonymisers give the copies new UIDs, so the pixels decide."""
    if differing := first_difference(levels):
        if min(map(len, levels)) > 1:
            raise InputError(
                f"{source}: a 4D time series (or several echoes), with {len(levels[0])} volumes at each "
                "slice position. Export the one volume to use."
            )
        names = " and ".join(frame.instance.file.name for frame in differing)
        raise InputError(f"{source}: doubled slices: {names} differ, but lie at one position. Keep one.")
    return [level[0] for level in levels]


def _fit_line(positions: np.ndarray, index: np.ndarray, source: object) -> tuple[np.ndarray, np.ndarray]:
    """The step between slices and the first position. A fit through all of them evens out rounding."""
    step, first = np.polyfit(index, positions, 1)
    off_line = np.abs(positions - first - np.outer(index, step))
    if off_line[:, 2].max() > min(_ROUNDING_MM, step[2] / 5):
        gaps = np.diff(positions[:, 2])
        raise InputError(
            f"{source}: missing slices or uneven slice spacing: gaps of {gaps.min():.3g} to "
            f"{gaps.max():.3g} mm. {_EXPORT_AGAIN}"
        )
    if off_line[:, :2].max() > 2 * _ROUNDING_MM:
        raise InputError(f"{source}: its slices are shifted against one another. Export one slab alone.")
    sideways = np.hypot(*step[:2])
    if sideways * index[-1] <= 2 * _ROUNDING_MM:
        step[:2], first[:2] = 0, positions[:, :2].mean(axis=0)
    elif (tilt := np.degrees(np.arctan2(sideways, step[2]))) > _MAX_TILT_DEGREES:
        raise InputError(
            f"{source}: gantry tilt: its slices are stacked {tilt:.2g} degrees off their normal. "
            "Convert it with a tool that corrects tilt, such as dcm2niix."
        )
    return step, first
