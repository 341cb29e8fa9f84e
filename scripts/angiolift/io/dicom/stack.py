"""Order a series' slices and place them in the patient, or say why they are not one regular volume."""

from dataclasses import dataclass

import numpy as np

from angiolift.errors import InputError
from angiolift.io import checks
from angiolift.io.dicom.series import Frame, Series
from angiolift.io.image import LPS_TO_RAS

_ROUNDING_MM = 0.1  # Covers positions written with one decimal.
_ROUNDING_OF_COSINES = 2e-3
_MAX_TILT_DEGREES = 0.5
_EXPORT_AGAIN = "Export the whole series again."


@dataclass(frozen=True, eq=False)
class Stack:
    """A volume whose axes are column, row and slice."""

    frames: list[Frame]
    shape: tuple[int, ...]
    affine: np.ndarray

    def __repr__(self) -> str:
        return f"Stack{self.shape}"


def stack_slices(series: Series, source: object) -> Stack:
    frames = series.frames
    _check_alike(frames, source)
    shape = checks.volume_shape((series.header.Columns, series.header.Rows, len(frames)), source)
    directions = _directions(frames, source)
    # Positions along the row, the column and the normal.
    positions = np.array([frame.position for frame in frames]) @ directions
    order = np.argsort(positions[:, 2], kind="stable")
    frames, positions = [frames[index] for index in order], positions[order]
    _check_one_slice_at_each_position(frames, positions[:, 2], source)
    step, first = _fit_line(positions, source)

    between_rows, between_columns = frames[0].pixel_spacing
    affine = np.eye(4)
    affine[:3, :3] = directions @ np.column_stack([(between_columns, 0, 0), (0, between_rows, 0), step])
    affine[:3, 3] = directions @ first
    checks.check_affine(affine, source)
    return Stack(frames, shape, LPS_TO_RAS @ affine)


def _check_alike(frames: list[Frame], source: object) -> None:
    for frame in frames:
        header = frame.instance.header
        is_grey = str(header.get("PhotometricInterpretation", "MONOCHROME2")).startswith("MONOCHROME")
        checks.check_grey(np.dtype(int), source, header.get("SamplesPerPixel", 1) if is_grey else 3)
        if not frame.is_placed or not np.isfinite(frame.position + frame.orientation).all():
            raise InputError(
                f"{source}: its images lack a position, orientation or pixel spacing, as 2D screen captures "
                "do. Export the original slices."
            )
    if np.ptp([frame.orientation for frame in frames], axis=0).max() > _ROUNDING_OF_COSINES:
        raise InputError(f"{source}: mixed slice orientations in one series. Export the 3D volume alone.")
    sizes = [(f.instance.header.Rows, f.instance.header.Columns, *f.pixel_spacing) for f in frames]
    if np.ptp(sizes, axis=0).max() > 1e-3:
        raise InputError(f"{source}: mixed slice sizes in one series. Export the 3D volume alone.")


def _directions(frames: list[Frame], source: object) -> np.ndarray:
    """Row, column and normal as the columns of a rotation: ITK viewers refuse rounded cosines."""
    row, column = np.mean([frame.orientation for frame in frames], axis=0).reshape(2, 3)
    left, lengths, right = np.linalg.svd(np.column_stack([row, column, np.cross(row, column)]))
    if np.abs(lengths - 1).max() > 0.02:
        raise InputError(f"{source}: its slice orientation is not two perpendicular axes. {_EXPORT_AGAIN}")
    return left @ right


def _check_one_slice_at_each_position(frames: list[Frame], heights: np.ndarray, source: object) -> None:
    place = np.concatenate([[0], np.cumsum(np.diff(heights) > checks.SPACING_RANGE_MM[0])])
    counts = np.bincount(place)
    if counts.max() == 1:
        return
    distinct = {(frame.instance.header.get("SOPInstanceUID"), frame.index) for frame in frames}
    if counts.min() > 1 and len(distinct) > len(counts):
        raise InputError(
            f"{source}: a 4D time series (or several echoes), with {counts.max()} volumes at each slice "
            "position. Export the one volume to use."
        )
    first = int(np.argmax(np.diff(place) == 0))
    names = " and ".join(frame.instance.file.name for frame in frames[first : first + 2])
    raise InputError(f"{source}: doubled slices: {names} lie at one position. Remove the duplicates.")


def _fit_line(positions: np.ndarray, source: object) -> tuple[np.ndarray, np.ndarray]:
    """The step between slices and the first position. A fit through all of them evens out rounding."""
    index = np.arange(len(positions))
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
