"""Scans and masks in every format, as NIfTI images in memory. Imports neither torch nor MONAI."""

from angiolift.io.align import align_to
from angiolift.io.axes import VIEW_AXES, RasAxes, upright
from angiolift.io.find import find_masks, find_scans
from angiolift.io.image import (
    affine_mm,
    finite,
    not_finite_notes,
    on_grid_of,
    places_of,
    vessel_voxels,
    voxels,
)
from angiolift.io.label import read_label
from angiolift.io.load import as_scan, load_mask, load_scan, read_scan
from angiolift.io.names import MASK_SUFFIXES, image_suffix, scan_name
from angiolift.io.save import check_output, save_mask
from angiolift.io.volume import Label, Scan, Volume

__all__ = [
    "MASK_SUFFIXES",
    "VIEW_AXES",
    "Label",
    "RasAxes",
    "Scan",
    "Volume",
    "affine_mm",
    "align_to",
    "as_scan",
    "check_output",
    "find_masks",
    "find_scans",
    "finite",
    "image_suffix",
    "load_mask",
    "load_scan",
    "not_finite_notes",
    "on_grid_of",
    "places_of",
    "read_label",
    "read_scan",
    "save_mask",
    "scan_name",
    "upright",
    "vessel_voxels",
    "voxels",
]
