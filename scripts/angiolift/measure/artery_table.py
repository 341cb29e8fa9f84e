"""The measures of each artery."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from angiolift.artery_values import ARTERIES, Artery

SEEN, NOT_SEEN, OUTSIDE, TOO_THIN = "seen", "not seen", "outside the scan", "too thin for the voxels"


@dataclass
class ArteryMeasures:
    """What was not measured is None, never 0."""

    value: int
    state: str
    length_mm: float | None = None
    volume_mm3: float | None = None
    branch_count: int | None = None
    tortuosity: float | None = None
    trunk: str | None = None  # "M1", "A1" or "P1" for a tree, and otherwise the artery's own kind
    trunk_state: str | None = None
    trunk_length_mm: float | None = None
    trunk_mean_diameter_mm: float | None = None
    trunk_least_diameter_mm: float | None = None
    leaves_scan: bool | None = None  # if so, its length and volume are only of the part inside
    # From its origin along the trunk, and on along its main branch.
    points_ras_mm: np.ndarray = field(default_factory=lambda: np.empty((0, 3)), repr=False)
    radius_mm: np.ndarray = field(default_factory=lambda: np.empty(0), repr=False)

    @property
    def artery(self) -> Artery:
        return ARTERIES[self.value]

    def row(self) -> dict[str, Any]:
        figures = {key: x for key, x in vars(self).items() if not isinstance(x, np.ndarray)}
        measured = {key: round(x, 3) if isinstance(x, float) else x for key, x in figures.items()}
        return {"artery": self.artery.name, "side": self.artery.side, **measured}
