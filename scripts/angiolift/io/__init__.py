"""Scans and masks in every format. Imports neither torch nor MONAI."""

from angiolift.io.align import on_one_grid
from angiolift.io.arrays import finite, not_finite_notes, places_of, voxels
from angiolift.io.axes import VIEW_AXES, RasAxes, upright
from angiolift.io.find import Listing, find_masks, find_scans, list_scans
from angiolift.io.label import read_label
from angiolift.io.load import load_scan, read_scan
from angiolift.io.names import MASK_SUFFIXES, image_suffix, scan_name
from angiolift.io.save import check_output, save_mask
from angiolift.io.slicer import save_colour_table
from angiolift.io.source import ScanSource
from angiolift.io.volume import Label, Scan, Volume

__all__ = [
    "MASK_SUFFIXES",
    "VIEW_AXES",
    "Label",
    "Listing",
    "RasAxes",
    "Scan",
    "ScanSource",
    "Volume",
    "check_output",
    "find_masks",
    "find_scans",
    "finite",
    "image_suffix",
    "list_scans",
    "load_scan",
    "not_finite_notes",
    "on_one_grid",
    "places_of",
    "read_label",
    "read_scan",
    "save_colour_table",
    "save_mask",
    "scan_name",
    "upright",
    "voxels",
]
