"""Which pixels of a picture are paint. The scan's own MIP tells what an editor did to the rest."""

import numpy as np
from scipy import ndimage

from angiolift.errors import InputError

_LEAST_COLOUR = 32  # Between a pixel's highest and lowest channel.
_LEAST_TINT = 8
_MOST_TINTED = 0.05
_MOST_PAINT = 0.9  # More is a coloured background.
_MOST_CLASSES = 16  # A mask with more levels has soft edges,
_FAINTEST_EDGE = 1 / 16  # which count from this share of the strongest.
_MOST_SPECKS = 0.1  # Of the paint, in lone pixels.
_FEW_SPECKS = 16
_GREY_TOLERANCE = 24
_MOST_STRAY_GREY = 0.01  # As a share of the paint.
_LIKE_THE_SCAN = 0.85  # A correlation.

_NO_PAINT = (
    "shows no paint that can be told from the rest. Paint the vessels in a colour, "
    "or save them alone, on black or on a transparent layer."
)
_SPOILT = (
    "beside its paint, it is not this scan's MIP: it is dithered, tinted, filtered, flipped or painted "
    "in grey. Paint in a colour on the picture as it was written, and save it in full colour."
)


def painted_pixels(rgba: np.ndarray, mip: np.ndarray) -> np.ndarray:
    """Raises InputError, with no file's name, unless the paint is beyond doubt."""
    is_visible = rgba[..., 3] > 0
    brightness, colour = rgba[..., :3].max(-1) * is_visible, np.ptp(rgba[..., :3], -1) * is_visible
    is_coloured = colour >= _LEAST_COLOUR
    strength = rgba[..., 3] if is_visible.mean() <= 0.5 else brightness
    # Paint without colour must cover under half of the picture, or it may be the background.
    if (strength == 0).mean() >= 0.5 and not _shows_the_scan(brightness, is_coloured, mip):
        has_classes = len(np.unique(strength)) <= _MOST_CLASSES
        painted = strength > (0 if has_classes else _FAINTEST_EDGE * strength.max())
    else:
        painted = is_coloured
        if not 0 < painted.mean() <= _MOST_PAINT:
            raise InputError(_NO_PAINT)
        is_grey = is_visible & (colour < _LEAST_TINT)
        beyond_soft_edge = ~ndimage.binary_dilation(painted, np.ones((3, 3)))
        tinted = np.count_nonzero(beyond_soft_edge & (colour >= _LEAST_TINT))
        is_tinted = tinted > _MOST_TINTED * min(painted.sum(), beyond_soft_edge.sum())
        if is_tinted or _strays(brightness[is_grey], mip[is_grey]) > _MOST_STRAY_GREY * painted.sum():
            raise InputError(_SPOILT)
    sizes = np.bincount(ndimage.label(painted, np.ones((3, 3)))[0][painted])
    if np.count_nonzero(sizes == 1) > max(_MOST_SPECKS * painted.sum(), _FEW_SPECKS):
        raise InputError(_SPOILT)
    return painted


def _shows_the_scan(brightness: np.ndarray, is_coloured: np.ndarray, mip: np.ndarray) -> bool:
    """Whether the greys of a mostly black picture are the MIP with more contrast, and no mask."""
    is_grey = ~is_coloured & (brightness > 0)
    levels = len(np.unique(brightness[is_grey]))
    follows = _strays(brightness[~is_coloured], mip[~is_coloured]) <= _MOST_STRAY_GREY * is_grey.sum()
    if levels > 2:
        return follows or (
            np.ptp(mip[is_grey]) > 0 and np.corrcoef(brightness[is_grey], mip[is_grey])[0, 1] > _LIKE_THE_SCAN
        )
    if levels and follows and is_coloured.any():  # The MIP at a threshold, or a mask of two classes?
        raise InputError(_NO_PAINT)
    return False


def _strays(greys: np.ndarray, mip: np.ndarray) -> int:
    """How many pixels lie off the one curve from the MIP's greys to theirs, which may be any."""
    if not len(greys):
        return 0
    levels, level = np.unique(mip, return_inverse=True)
    curve = np.array(ndimage.median(greys.astype(float), level, np.arange(len(levels))))
    return int(np.count_nonzero(np.abs(greys - curve[level]) > _GREY_TOLERANCE))
