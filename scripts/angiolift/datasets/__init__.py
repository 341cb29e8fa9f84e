"""Training sets: which scans and labels there are, how they are split, and whether they are sound."""

from angiolift.datasets.cases import Case, load_case, load_cases, refuse_absent_values
from angiolift.datasets.layouts import given_parts, pair_masks, read_dataset, split_from_lists
from angiolift.datasets.split import SPLIT, Split

__all__ = [
    "SPLIT",
    "Case",
    "Split",
    "given_parts",
    "load_case",
    "load_cases",
    "pair_masks",
    "read_dataset",
    "refuse_absent_values",
    "split_from_lists",
]
