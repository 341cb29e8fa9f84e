"""What anatomy allows: the network's chances become names that hang together."""

import numpy as np

from angiolift.arteries.features import Look
from angiolift.arteries.network import CLASSES
from angiolift.artery_values import ARTERIES


def decode(look: Look, log_chances: np.ndarray) -> np.ndarray:
    return CLASSES[log_chances.argmax(axis=1)]


def is_head(look: Look, values: np.ndarray) -> bool:
    length = np.bincount(values, look.sections.length, CLASSES.max())
    kinds = {a.kind for a in ARTERIES.values() if length[a.value] > 8}
    return len(kinds & {"ICA", "MCA", "ACA", "PCA", "BA"}) >= 3
