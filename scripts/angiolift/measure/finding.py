"""A place that a reader should look at. A pointer, never a diagnosis."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from angiolift.measure.calibre import Vessel


@dataclass(eq=False, repr=False)
class Finding:
    """A narrowing, a bulge or a gap. A measure that its kind does not have, or that is unknown, is None."""

    kind: Literal["narrowing", "bulge", "gap"]
    position_ras_mm: np.ndarray
    diameter_mm: float  # the least of a narrowing, the widest of a bulge, 0 for a gap
    vessel_diameter_mm: float  # of the normal vessel beside it
    vessel: Vessel
    along_mm: float
    artery: str | None = None  # as "L-MCA"
    size_mm: float | None = None  # a sac's greatest extent
    neck_mm: float | None = None  # None too for a bulge all round its vessel
    length_mm: float | None = None  # of a narrowing, or of a gap whose far side is seen
    signal_beyond: bool | None = None  # whether the vessel goes on past a gap
    sac_ras_mm: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))  # a bulge's voxel centres

    @property
    def percent(self) -> float:
        """The size of the change in diameter; `kind` gives its direction. For a narrowing, WASID's."""
        return 100 * abs(self.diameter_mm / self.vessel_diameter_mm - 1)

    @property
    def weight(self) -> float:
        """Larger sacs, and larger losses in wider vessels, rank higher. A gap is often the mask's fault."""
        if self.size_mm is not None:
            return 50 * self.size_mm
        return self.vessel_diameter_mm * (40 if self.kind == "gap" else self.percent)

    @property
    def headline(self) -> str:
        """As "L-MCA: narrowing of 58%"."""
        what: str = self.kind
        if self.kind == "narrowing":
            what += f" of {self.percent:.0f}%"
        elif self.size_mm is not None:
            what += f" of {self.size_mm:.1f} mm"
        return f"{self.artery}: {what}" if self.artery else what.capitalize()

    @property
    def details(self) -> str:
        """The other measures, as "1.2 mm at its narrowest, 4 mm long, in a 2.9 mm vessel"."""
        parts = [f"{self.diameter_mm:.1f} mm at its narrowest"] if self.kind == "narrowing" else []
        if self.neck_mm is not None:
            parts.append(f"neck {self.neck_mm:.1f} mm")
        if self.length_mm is not None:
            parts.append(f"{self.length_mm:.0f} mm long")
        if self.signal_beyond is not None:
            parts.append("signal goes on beyond it" if self.signal_beyond else "no signal seen beyond it")
        return ", ".join([*parts, f"in a {self.vessel_diameter_mm:.1f} mm vessel"])

    def __str__(self) -> str:
        x, y, z = self.position_ras_mm
        return f"{self.headline}, {self.details}, at RAS ({x:.1f}, {y:.1f}, {z:.1f})"

    def __repr__(self) -> str:
        return f"<{self}>"

    def to_json(self) -> dict[str, Any]:
        sizes = ("diameter_mm", "vessel_diameter_mm", "size_mm", "neck_mm", "length_mm")
        return {
            "kind": self.kind,
            "artery": self.artery,
            "position_ras_mm": self.position_ras_mm.round(2).tolist(),
            "percent": round(float(self.percent), 1),
            **{name: None if (mm := getattr(self, name)) is None else round(float(mm), 2) for name in sizes},
            "signal_beyond": self.signal_beyond,
            "description": f"{self.headline}, {self.details}",
        }


class Findings(list[Finding]):
    """A list that prints a line for each."""

    def __repr__(self) -> str:
        return "[" + ",\n ".join(map(repr, self)) + "]"
