"""The values in a mask of named arteries. They are those of the TopCoW and TopBrain challenges."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Artery:
    value: int
    kind: str  # such as "MCA", which means its whole tree
    side: str  # "right", "left", or "" for none
    words: str  # the kind in full
    colour: tuple[int, int, int]

    @property
    def name(self) -> str:
        """Such as "L-MCA" or "BA"."""
        return f"{self.side[0].upper()}-{self.kind}" if self.side else self.kind

    @property
    def title(self) -> str:
        """Such as "Left middle cerebral artery"."""
        return f"{self.side} {self.words}".strip().capitalize()


OTHER = 99  # a cerebellar, ophthalmic or choroidal artery
NOT_CEREBRAL = 100  # a vein, a vessel of the scalp or face, or anything in a mask that is no head

# By value, in the order of tables.
ARTERIES = {
    artery.value: artery
    for artery in (
        Artery(4, "ICA", "right", "internal carotid artery", (230, 40, 40)),
        Artery(6, "ICA", "left", "internal carotid artery", (255, 140, 150)),
        Artery(5, "MCA", "right", "middle cerebral artery", (255, 140, 0)),
        Artery(7, "MCA", "left", "middle cerebral artery", (255, 225, 50)),
        Artery(11, "ACA", "right", "anterior cerebral artery", (20, 160, 70)),
        Artery(12, "ACA", "left", "anterior cerebral artery", (160, 240, 100)),
        Artery(2, "PCA", "right", "posterior cerebral artery", (50, 100, 255)),
        Artery(3, "PCA", "left", "posterior cerebral artery", (120, 200, 255)),
        Artery(23, "VA", "right", "vertebral artery", (130, 70, 210)),
        Artery(24, "VA", "left", "vertebral artery", (200, 165, 255)),
        Artery(1, "BA", "", "basilar artery", (0, 190, 180)),
        Artery(10, "Acom", "", "anterior communicating artery", (255, 245, 215)),
        Artery(8, "Pcom", "right", "posterior communicating artery", (215, 20, 160)),
        Artery(9, "Pcom", "left", "posterior communicating artery", (255, 110, 255)),
        Artery(OTHER, "other", "", "other cerebral artery", (175, 125, 80)),
        Artery(NOT_CEREBRAL, "not cerebral", "", "not a cerebral artery", (125, 130, 140)),
    )
}
VALUE_OF = {artery.name: value for value, artery in ARTERIES.items()}

# TopBrain parts the trees further, and names the small arteries, the veins and the face's arteries.
_FROM_TOPBRAIN = (
    {13: 11, 14: 12, 17: 5, 18: 5, 19: 7, 20: 7, 21: 2, 22: 3}
    | dict.fromkeys([15, 16, *range(25, 35)], OTHER)
    | dict.fromkeys(range(35, 43), NOT_CEREBRAL)
)


def values_of(*kinds: str) -> list[int]:
    """Those of both sides."""
    return [value for value, artery in ARTERIES.items() if artery.kind in kinds]


def as_artery_value(value: int) -> int:
    """Our value for one in a named mask. A segment that a user added is another cerebral artery."""
    return value if value in ARTERIES else _FROM_TOPBRAIN.get(value, OTHER)


def are_artery_values(values: Iterable[float], names: Mapping[int, str] | None = None) -> bool:
    """Whether a mask names arteries, and does not just mark or count segments.

    Args:
        values: Its distinct values.
        names: What its file calls them, if anything.
    """
    if names and all(value in ARTERIES and ARTERIES[value].title == name for value, name in names.items()):
        return True
    marks = set(values) - {0}
    known = marks & {*ARTERIES, *_FROM_TOPBRAIN}
    # Editors number segments 1, 2, 3 and so on. Of such runs, only a circle of Willis is a set of names.
    is_counted = marks == set(range(1, len(marks) + 1)) and (bool(names) or not 7 <= len(marks) <= 12)
    return len(marks) > 1 and len(known) >= 0.75 * len(marks) and not is_counted
