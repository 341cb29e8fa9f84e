"""Tissue and vessels from a real time-of-flight scan, for drawn vessels to run among."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from angiolift.io import Scan
from angiolift.phantoms.grid import Grid
from angiolift.phantoms.tissue import BRAIN, SCALP_MM, Tissue
from angiolift.phantoms.vessels import Blood

_COARSE_MM = 1.5
_BLOOD = 2.7  # Brighter than any fat, in units of brain.
_NEAR_BLOOD = 2.5
_AIR, _SCALP, _DEEP, _BRAIN = range(4)  # The regions of a head.


class RealHead:
    """A raw scan of a whole head's width, with its skull, and a boolean mask of its vessels.

    What looks like a vessel and is not in the mask is wiped out, so a model's mask will do.
    """

    def __init__(self, scan: Scan, mask: np.ndarray) -> None:
        mask = np.ascontiguousarray(scan.axes.orient(mask))
        image = np.ascontiguousarray(scan.axes.orient(scan.voxels), np.float32)
        image /= np.median(image[image > image.mean()])
        self._spacing = scan.axes.spacing
        step = np.rint(_COARSE_MM / self._spacing).astype(int)
        self._coarse_mm = step * self._spacing
        coarse = ndimage.uniform_filter(image, step)[tuple(slice(None, None, by) for by in step)]
        brain, under_skin = _brain(coarse, self._coarse_mm), _depth(coarse, self._coarse_mm)
        inside = [brain, under_skin > SCALP_MM, under_skin > 0]
        self._regions = np.select(inside, [_BRAIN, _DEEP, _SCALP], _AIR).astype(np.uint8)
        self._centre = np.array(ndimage.center_of_mass(brain)) * self._coarse_mm
        # Most of what could be mistaken for a vessel is bright, and lies outside the brain.
        body = self._regions != _AIR
        chances = np.where(brain, 0.25, 0.15 + (ndimage.uniform_filter(coarse.clip(max=1.8), 3) / 1.1) ** 6)
        # And the small arteries that matter most lie in the cisterns around the large ones.
        chances = (chances + _NEAR_BLOOD * ndimage.binary_dilation(brain & (coarse > _BLOOD), iterations=3))[
            body
        ].astype(float)
        self._places = np.argwhere(body) * self._coarse_mm
        self._chances = chances / chances.sum()
        is_brain = ndimage.binary_dilation(brain)[
            np.ix_(*(np.arange(size) // by for size, by in zip(image.shape, step, strict=True)))
        ]
        near = ndimage.maximum_filter(mask, 2 * np.rint(0.8 / self._spacing).astype(int) + 1)
        still = np.where(near, image.clip(max=1), _without_vessels(image, is_brain, self._spacing))
        self._sharp = [still, (image - still) * near, mask.astype(np.float32)]
        self._blurred = [
            ndimage.uniform_filter(each, np.rint(1 / self._spacing).astype(int)) for each in self._sharp
        ]

    def piece(self, rng: np.random.Generator, grid: Grid, *, whole: bool) -> tuple[Grid, Tissue, Blood]:
        """The grid, moved to a random place of this head, and what lies there, turned and resized."""
        turn = Rotation.random(rng=rng).as_matrix() * rng.uniform(0.85, 1.2, 3)
        if not whole:
            place = self._places[rng.choice(len(self._places), p=self._chances)] - self._centre
            grid = Grid.around(BRAIN[0] + np.linalg.solve(turn, place), grid.shape, grid.spacing)

        def sampled(volume: np.ndarray, spacing: np.ndarray, order: int) -> np.ndarray:
            offset = (turn @ (grid.origin - BRAIN[0]) + self._centre) / spacing
            matrix = turn * grid.spacing / spacing[:, None]
            return ndimage.affine_transform(volume, matrix, offset, grid.shape, order=order, mode="mirror")

        volumes = self._blurred if grid.spacing.min() > 0.9 else self._sharp
        image, inflow, lumen = (sampled(volume, self._spacing, 1) for volume in volumes)
        # On a coarse grid a thin vessel fills little of any voxel.
        label = lumen > np.interp(grid.spacing.mean(), (0.5, 1.5), (0.5, 0.22))
        regions = sampled(self._regions, self._coarse_mm, 0)
        # Here fat is about 1.7 times brain. The protocol's fat takes the place of that.
        fat = np.clip((image - 0.9) / 0.8, 0, 1.1) * (regions != _BRAIN)
        water = np.maximum(image - 1.7 * fat, 0)
        tissue = Tissue(water, fat, regions == _BRAIN, regions != _AIR, regions == _SCALP)
        return grid, tissue, Blood(np.zeros_like(inflow), inflow, label)


def _brain(image: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The largest lump of tissue that an opening by 6 mm leaves, with its holes and cisterns closed."""

    def depth(region: np.ndarray) -> np.ndarray:
        return ndimage.distance_transform_edt(region, spacing)

    cores, _ = ndimage.label(depth(np.pad(image > 0.6, ((30, 30), (30, 30), (0, 0)))) > 6)
    return (depth(depth(cores != np.bincount(cores[cores > 0]).argmax()) < 42) > 35)[30:-30, 30:-30]


def _depth(image: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Millimetres under the skin."""
    in_plane = ndimage.generate_binary_structure(2, 1)[..., None]
    head = ndimage.binary_dilation(np.pad(image > 0.4, ((4, 4), (4, 4), (0, 0))), in_plane, iterations=3)
    head = ndimage.binary_erosion(ndimage.binary_fill_holes(head, in_plane), in_plane, iterations=3)
    return ndimage.distance_transform_edt(head, spacing)[4:-4, 4:-4]


def _without_vessels(image: np.ndarray, is_brain: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """In the brain nothing thin and bright remains. Outside it, what is as dim as fat stays as it is."""
    thin = 2 * np.rint(0.8 / spacing).astype(int) + 1
    blood = ndimage.maximum_filter(image > _BLOOD, 2 * np.rint(1.2 / spacing).astype(int) + 1)
    image = np.where(blood, np.minimum(image, 0.55), image)
    opened = ndimage.grey_opening(ndimage.uniform_filter(image, (3, 3, 1)), thin)
    return np.where(is_brain, np.minimum(image, 1.03 * opened), image)
