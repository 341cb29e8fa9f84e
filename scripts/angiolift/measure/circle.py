"""Which segments of the circle of Willis are seen, and the variants that they make."""

from dataclasses import dataclass

from angiolift.measure.artery_table import MEASURED_FROM_VOXELS, NOT_SEEN, SEEN, TOO_THIN, ArteryMeasures

_SEGMENTS = {"Acom": "Acom"} | {
    f"{side}-{segment}": f"{side}-{kind}"
    for segment, kind in (("A1", "ACA"), ("Pcom", "Pcom"), ("P1", "PCA"))
    for side in "RL"
}
_NARROW_A1_SHARE = 0.5  # of the other side's diameter


@dataclass
class CircleSegment:
    state: str
    diameter_mm: float | None  # None also where it is seen, but too thin to measure
    position_ras_mm: list[float] | None  # its middle, or where that would be


@dataclass
class CircleOfWillis:
    segments: dict[str, CircleSegment]  # Acom, and A1, Pcom and P1 on each side, such as "R-A1"
    variants: list[str]  # in words, such as "fetal PCA on the right"
    complete: bool | None  # None where a segment is outside the scan or too thin to tell


def circle_of_willis(arteries: list[ArteryMeasures], voxel_width_mm: float) -> CircleOfWillis:
    rows = {row.artery.name: row for row in arteries}
    segments = {name: _segment(rows[artery]) for name, artery in _SEGMENTS.items()}
    states = {name: segment.state for name, segment in segments.items()}

    def is_thinner(artery: str, other: str, share: float = 1) -> bool:
        """Whether a trunk is known to be under this share of another's diameter."""
        diameter = rows[artery].trunk_mean_diameter_mm or MEASURED_FROM_VOXELS * voxel_width_mm
        is_known = rows[artery].trunk_state in (SEEN, TOO_THIN)
        return is_known and diameter < share * (rows[other].trunk_mean_diameter_mm or 0)

    variants = []
    for side, other, word in (("R", "L", "right"), ("L", "R", "left")):
        if states[f"{side}-Pcom"] == rows[f"{side}-PCA"].state == SEEN:
            if states[f"{side}-P1"] == NOT_SEEN:
                variants.append(f"fetal PCA on the {word}, with no P1 seen")
            elif is_thinner(f"{side}-PCA", f"{side}-Pcom"):
                variants.append(f"fetal PCA on the {word}, with a Pcom wider than the P1")
        if states[f"{side}-A1"] == NOT_SEEN and states[f"{other}-A1"] == SEEN:
            variants.append(f"A1 not seen on the {word}")
        elif is_thinner(f"{side}-ACA", f"{other}-ACA", _NARROW_A1_SHARE):
            variants.append(f"narrow A1 on the {word}")
    found = set(states.values())
    return CircleOfWillis(segments, variants, False if NOT_SEEN in found else found == {SEEN} or None)


def _segment(row: ArteryMeasures) -> CircleSegment:
    is_seen = row.trunk_length_mm or (row.state == SEEN and row.trunk == row.artery.kind)
    return CircleSegment(
        SEEN if is_seen else str(row.trunk_state),
        row.trunk_mean_diameter_mm and round(row.trunk_mean_diameter_mm, 2),
        row.place_ras_mm.round(2).tolist() or None,
    )
