"""Arrays as text for a page. templates/scan/unpack.js is the inverse."""

import base64

import numpy as np
from isal import isal_zlib


def packed(array: np.ndarray) -> str:
    """Its bytes, little-endian and with the last axis fastest."""
    plain = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).tobytes()
    return base64.b64encode(isal_zlib.compress(plain, 1)).decode()


def as_bytes(values: np.ndarray, black: float, white: float, gamma: float = 1) -> np.ndarray:
    """From 1 to 255, which leaves 0 for what is not shown."""
    shares = ((values.astype(np.float32) - black) / ((white - black) or 1)).clip(0, 1)
    return (254 * shares**gamma + 1.5).astype(np.uint8)
