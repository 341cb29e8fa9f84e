"""Typical courses of the head's vessels, from textbook anatomy: right side, in the head's frame, in mm."""

from typing import NamedTuple

import numpy as np

from angiolift.artery_values import NOT_CEREBRAL, OTHER


def _course(text: str) -> np.ndarray:
    return np.array([point.split() for point in text.split(",")], dtype=float)


BRAIN_CENTRE, BRAIN_RADII = np.array([0, -17, 20]), np.array([66, 82, 65])
CEREBELLUM_CENTRE, CEREBELLUM_RADII = np.array([0, -50, -22]), np.array([48, 33, 22])

# From the circle outwards. They bend the graphs' straight edges, and carry the trunks on into the neck.
GUIDES = {
    "ICA": _course(
        "15.5 4 1, 11 5 -2, 9 9 -3, 9 13 -5, 10 15 -9, 12 11 -12, 11 3 -11, 11 0 -15, 13 3 -23, 18 1 -27,"
        "25 -6 -28, 27 -7 -35, 26 -3 -50, 25 0 -62, 25 4 -90, 26 8 -110, 25 10 -150"
    ),
    "VA": _course(
        "0 -11 -26, 6 -18 -36, 10 -24 -45, 12 -28 -54, 15 -33 -60, 24 -34 -61, 29 -25 -60, 28 -19 -64,"
        "27 -17 -74, 17 -15 -80, 14 -13 -95, 14 -8 -150"
    ),
    "BA": _course("0 -8 -1, 0 -7 -14, 0 -11 -26"),
    "ACA": _course(
        "15.5 4 1, 8 6 3, 2 10 3, 1.5 14 11, 1.5 25 22, 2 29 33, 2 21 43, 2 0 47, 2 -25 45, 2 -45 40"
    ),
    "PCA": _course("0 -8 -1, 6 -6 0, 13 -8 -2, 18 -17 -3, 19 -27 -1, 15 -37 2, 12 -50 3, 11 -70 8, 10 -90 8"),
}

# Each with the two arteries that it joins, and where.
COMMUNICATING = [
    ("Acom", ("R-ACA", "L-ACA"), _course("2 10 3, -2 10 3")),
    ("R-Pcom", ("R-ICA", "R-PCA"), _course("11 5 -2, 7 -6 0")),
    ("L-Pcom", ("L-ICA", "L-PCA"), _course("-11 5 -2, -7 -6 0")),
]


class Drawn(NamedTuple):
    """A vessel that the graphs lack."""

    group: str  # masks tend to hold all or none of a group
    parent: str  # the vessel that it starts on, if any
    radii: tuple[float, float]  # at its start and its end
    spread: float  # how far people differ, in mm
    course: str
    chance: float = 1  # that a side has it

    @property
    def value(self) -> int:
        return OTHER if self.group == "small" else NOT_CEREBRAL

    @property
    def points(self) -> np.ndarray:
        return _course(self.course)


# Parents come first. Those at x = 0 throughout are drawn once, and the others on each side.
VESSELS = {
    "SCA": Drawn(
        "small", "BA", (0.75, 0.5), 2, "0 -8 -4, 8 -7 -4, 15 -12 -6, 17 -21 -7, 12 -31 -3, 7 -40 0, 5 -55 -3"
    ),
    "second SCA": Drawn(
        "small", "BA", (0.6, 0.45), 2.5, "0 -8 -6, 9 -8 -6, 18 -15 -9, 23 -27 -9, 30 -42 -12", 0.3
    ),
    "lateral SCA": Drawn("small", "SCA", (0.6, 0.45), 3, "16 -16 -7, 26 -28 -13, 38 -45 -18"),
    "AICA": Drawn("small", "BA", (0.65, 0.5), 4, "0 -9 -20, 10 -11 -23, 20 -15 -22, 28 -20 -21, 36 -32 -24"),
    "PICA": Drawn(
        "small",
        "VA",
        (0.8, 0.6),
        4,
        "7 -20 -39, 13 -26 -37, 10 -31 -46, 5 -36 -42, 4 -37 -29, 4 -48 -35, 9 -62 -38",
    ),
    "choroidal": Drawn("small", "ICA", (0.5, 0.4), 1.5, "13 4 0, 15 -3 1, 17 -12 2, 23 -22 4"),
    "ophthalmic": Drawn("small", "", (0.7, 0.5), 3, "13 22 -5, 19 32 -5, 19 38 1, 14 46 5, 14 58 8", 0.4),
    "sagittal sinus": Drawn(
        "sinus",
        "",
        (3.6, 1.3),
        4,
        "0 -86 -19, 0 -97 5, 0 -91 40, 0 -67 72, 0 -31 86, 0 7 84, 0 44 66, 0 64 34",
    ),
    "straight sinus": Drawn("deep", "", (2.1, 1.8), 4, "0 -37 12, 0 -43 12, 0 -49 16, 0 -66 0, 0 -85 -18"),
    "internal cerebral vein": Drawn(
        "deep", "straight sinus", (1.2, 0.8), 2, "1 -37 12, 2 -29 19, 2 -16 25, 2 -3 21, 9 -2 28"
    ),
    "basal vein": Drawn(
        "deep", "straight sinus", (1.15, 0.8), 2, "1 -38 12, 13 -34 9, 22 -23 5, 16 -10 3, 17 -1 4, 26 4 5"
    ),
    "transverse sinus": Drawn(
        "lateral",
        "sagittal sinus",
        (3.0, 3.2),
        4,
        "0 -86 -19, 28 -80 -20, 50 -57 -19, 54 -37 -17, 48 -32 -33, 36 -24 -46, 31 -14 -42, 37 -3 -140",
    ),
    "Sylvian vein": Drawn("surface", "", (1.1, 0.8), 3, "22 18 -7, 38 28 -1, 53 20 6, 62 -5 18"),
    "petrosal sinus": Drawn("surface", "", (1.4, 1.2), 2, "18 12 -11, 16 -2 -14, 20 -9 -28, 30 -14 -42"),
    "ECA": Drawn(
        "face", "", (1.9, 1.0), 4, "27 10 -105, 33 11 -80, 45 6 -58, 52 4 -42, 61 3 -28, 70 3 -12, 74 5 10"
    ),
    "frontal": Drawn("face", "ECA", (0.9, 0.6), 4, "74 5 10, 68 30 33, 48 56 56"),
    "parietal": Drawn("face", "ECA", (0.9, 0.6), 4, "74 5 10, 74 -10 40, 55 -22 76"),
    "maxillary": Drawn("face", "ECA", (1.3, 0.9), 4, "52 4 -42, 42 14 -36, 35 25 -31, 25 29 -22, 14 30 -18"),
    "meningeal": Drawn(
        "face", "maxillary", (0.8, 0.5), 3, "42 12 -36, 31 6 -22, 47 12 -18, 57 21 0, 64 12 25, 58 0 56"
    ),
    "occipital": Drawn(
        "face", "ECA", (1.1, 0.7), 5, "33 9 -80, 42 -15 -58, 49 -38 -52, 40 -70 -50, 32 -97 -28, 30 -107 10"
    ),
    "facial": Drawn("face", "ECA", (1.2, 0.7), 5, "31 12 -88, 40 40 -85, 28 65 -50, 13 74 5"),
}


def brain_depth(points: np.ndarray) -> np.ndarray:
    """Roughly how far inside the brain each point is, in mm; negative outside it."""
    x, y, z = points.T
    floor = np.interp(y, [-60, 15, 30], [-18, -20, 6])  # the base of the skull steps up over the orbits
    cerebrum = 70 * (1 - np.linalg.norm((points - BRAIN_CENTRE) / BRAIN_RADII, axis=1))
    temporal = 30 * (1 - np.linalg.norm(np.column_stack([(abs(x) - 40) / 25, (y + 18) / 46, z / 22]), axis=1))
    cerebellum = 30 * (1 - np.linalg.norm((points - CEREBELLUM_CENTRE) / CEREBELLUM_RADII, axis=1))
    return np.maximum.reduce([np.minimum(cerebrum, z - floor), temporal, cerebellum])
