"""Which cases train, validate and test."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from angiolift.datasets.cases import Case
from angiolift.files import write_json

SPLIT = "split.json"  # In a run's folder.
HELD_OUT_SHARE = 0.15
FEWEST_TO_SPLIT = 5


@dataclass(frozen=True)
class Split:
    train: list[Case]
    val: list[Case] = field(default_factory=list)
    test: list[Case] = field(default_factory=list)

    @property
    def cases(self) -> list[Case]:
        return self.train + self.val + self.test

    def save(self, path: Path) -> None:
        """Write a MONAI datalist, which `read_dataset` reads back as this split from anywhere."""
        parts = {"training": self.train, "validation": self.val, "test": self.test}
        datalist = {
            part: [
                {"name": c.name, "image": str(c.image.absolute()), "label": str(c.label.absolute())}
                for c in cases
            ]
            for part, cases in parts.items()
        }
        write_json(path, datalist)


def complete_split(train: list[Case], val: list[Case] | None, test: list[Case] | None, seed: int) -> Split:
    """Honour the parts that are given, and draw those that are None from `train`."""
    if val is not None or len(train) < FEWEST_TO_SPLIT:
        return Split(train, val or [], test or [])
    # By a hash of the name, so that no library's version changes a seed's split.
    drawn = sorted(train, key=lambda case: hashlib.sha256(ascii((seed, case.name)).encode()).digest())
    count = round(HELD_OUT_SHARE * len(train))
    val = drawn[:count]
    test = drawn[count : 2 * count] if test is None else test
    held_out = {*val, *test}
    return Split([case for case in train if case not in held_out], _by_name(val), _by_name(test))


def _by_name(cases: list[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: case.name)
