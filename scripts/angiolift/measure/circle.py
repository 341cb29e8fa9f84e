"""Which segments of the circle of Willis are seen, and the variants that they make."""

from dataclasses import dataclass


@dataclass
class CircleSegment:
    state: str
    diameter_mm: float | None
    position_ras_mm: list[float] | None  # its middle, or where that would be


@dataclass
class CircleOfWillis:
    segments: dict[str, CircleSegment]  # Acom, and of A1, Pcom and P1 on each side, such as "R-A1"
    variants: list[str]  # in words, such as "fetal PCA on the right"
    complete: bool | None  # None where a segment is outside the scan or too thin to tell
