"""Which cases train, validate and test."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from angiolift.datasets.cases import Case, in_two_parts
from angiolift.datasets.parts import TEST, TRAINING, VALIDATION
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
        """All of them, each marked with its part."""
        return [replace(case, part=part) for part, cases in self._parts.items() for case in cases]

    @property
    def _parts(self) -> dict[str, list[Case]]:
        return {TRAINING: self.train, VALIDATION: self.val, TEST: self.test}

    def shared_files(self) -> list[str]:
        """A fault for each file that is in two parts. `load_cases` also finds copies."""
        first_at: dict[Path, Case] = {}
        pairs = ((first_at.setdefault(case.image.resolve(), case), case) for case in self.cases)
        return [in_two_parts(first, case) for first, case in pairs if first.part != case.part]

    def save(self, path: Path) -> None:
        """Write a MONAI datalist, which `read_dataset` reads back as this split from anywhere."""
        datalist = {
            part: [
                {"name": c.name, "image": str(c.image.absolute()), "label": str(c.label.absolute())}
                for c in cases
            ]
            for part, cases in self._parts.items()
        }
        write_json(path, datalist)


def complete_split(train: list[Case], val: list[Case] | None, test: list[Case] | None, seed: int) -> Split:
    """Honour the parts that are given, and draw those that are None from `train`."""
    firsts = {_patient(case): case for case in reversed(train)}
    if val is not None or len(firsts) < FEWEST_TO_SPLIT:
        return Split(train, val or [], test or [])
    # By a hash of the name, so that no library's version changes a seed's split.
    drawn = sorted(firsts, key=lambda key: hashlib.sha256(ascii((seed, firsts[key].name)).encode()).digest())
    count = round(HELD_OUT_SHARE * len(firsts))
    part_of = dict.fromkeys(drawn[:count], VALIDATION)
    part_of |= dict.fromkeys(drawn[count : 2 * count] if test is None else (), TEST)
    parts: dict[str, list[Case]] = {TRAINING: [], VALIDATION: [], TEST: []}
    for case in train:
        parts[part_of.get(_patient(case), TRAINING)].append(case)
    return Split(parts[TRAINING], _by_name(parts[VALIDATION]), _by_name(test or parts[TEST]))


def _patient(case: Case) -> str | Path:
    """A BIDS name tells whose scan it is. Of others, only a repeated file does."""
    subject = re.search(r"\bsub-[a-zA-Z0-9]+(?=[_/]|$)", case.name)
    return subject[0] if subject else case.image.resolve()


def _by_name(cases: list[Case]) -> list[Case]:
    return sorted(cases, key=lambda case: case.name)
