"""The parts of a set, and the words that people use for them in folders' names and in datalists."""

import re

from angiolift.datasets.cases import Case

Parts = tuple[list[Case], list[Case] | None, list[Case] | None]

TRAINING, VALIDATION, TEST = "training", "validation", "test"
PART_NAMES = "training, validation and test"
_WORDS = {
    TRAINING: "tr|train|training",
    VALIDATION: "va|vl|val|valid|validate|validating|validation|dev|development",
    TEST: "ts|test|tests|testing",
}


def part_named(word: str) -> str | None:
    """Whatever its case, and with or without an ending as in `val_set`."""
    spelt = (
        part
        for part, words in _WORDS.items()
        if re.fullmatch(rf"({words})[ _-]?(set|data|files|list)?", word.strip().lower())
    )
    return next(spelt, None)
