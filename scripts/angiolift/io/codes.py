"""The SNOMED CT terms for what is segmented."""

from typing import NamedTuple

from angiolift.artery_values import Artery


class Term(NamedTuple):
    value: str
    meaning: str


VESSEL_COLOUR = (216, 60, 50)
ANATOMICAL_STRUCTURE = Term("91723000", "Anatomical Structure")
BLOOD_VESSEL = Term("59820001", "Blood vessel")
SIDES = {"right": Term("24028007", "Right"), "left": Term("7771000", "Left")}
_OF_KIND = {
    "ICA": Term("86117002", "Internal carotid artery"),
    "MCA": Term("17232002", "Middle cerebral artery"),
    "ACA": Term("60176003", "Anterior cerebral artery"),
    "PCA": Term("70382005", "Posterior cerebral artery"),
    "VA": Term("85234005", "Vertebral artery"),
    "BA": Term("59011009", "Basilar artery"),
    "Acom": Term("8012006", "Anterior communicating artery"),
    "Pcom": Term("43119007", "Posterior communicating artery"),
    "other": Term("88556005", "Cerebral artery"),
}


def term_for(artery: Artery) -> Term:
    return _OF_KIND.get(artery.kind, BLOOD_VESSEL)
