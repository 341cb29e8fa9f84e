"""The part of a scan that a page may hold. The rest is scalp, which hides arteries, and the face."""

from itertools import product

import numpy as np
from scipy import ndimage

from angiolift.artery_values import ARTERIES, NOT_CEREBRAL, OTHER
from angiolift.measure.curves import sphere
from angiolift.report.scene import Scene

SKIN_MM = 10
_CELL_MM = 4
_WIDEST_CROP_MM = 90  # so small a field lies inside the head, and the air at its sides is a sinus
_LEAST_BODY_MM3 = 100_000  # with less inside, a scan shows vessels alone, and no skin
_MARGIN_MM = 8  # about the arteries' hull, in which a vessel that the mask missed still shows
_LEAST_HULL_SHARE = 0.25
_DIRECTIONS = sphere(60).astype(np.float32)
_SHARE_OF_A_SHEET = 0.05  # of a 2 cm cube: a layer of fat 1 mm thick, or six vessels 2 mm wide
_TRUNKS = [value for value, artery in ARTERIES.items() if artery.kind in ("ICA", "VA", "BA")]


class Interior:
    """Regions of a scene, on a grid of coarse cells.

    Attributes:
        deep: The cells that lie over about SKIN_MM under the skin. It depends on the scan alone.
        among_vessels: Those of them that lie among the arteries, and so not in the orbits' or neck's fat.
    """

    def __init__(self, scene: Scene) -> None:
        self.step = np.maximum(np.rint(_CELL_MM / scene.spacing), 1).astype(np.int32)
        self.cell_mm = self.step * scene.spacing
        middles = [
            np.minimum(np.arange(0, side, step) + step // 2, side - 1)
            for side, step in zip(scene.values.shape, self.step, strict=True)
        ]
        self.samples = scene.values[np.ix_(*middles)].astype(np.float32)
        self.floor = float(np.percentile(self.samples, 1))
        self._scene, self._marked_cells = scene, self.cells_of(scene.marked)
        self.deep = self._under_the_skin()
        self.among_vessels = self._within_hull()

    def cells_of(self, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        """For (3, N) voxel indices, an index into any of the regions."""
        return tuple(axis // step for axis, step in zip(indices, self.step, strict=True))

    def shown_of_mask(self) -> np.ndarray:
        """Which of the mask's voxels may be shown in 3D. Near the skin, only named and lone vessels are."""
        cells, names, shape = self._marked_cells, self._scene.arteries, self.deep.shape
        counts = np.bincount(np.ravel_multi_index(cells, shape), minlength=self.deep.size).reshape(shape)
        is_lone = ndimage.uniform_filter(counts * ~self.deep / self.step.prod(), 5) < _SHARE_OF_A_SHEET
        shown = np.where(names == NOT_CEREBRAL, self.among_vessels[cells], (self.deep | is_lone)[cells])
        # A wide trunk fills as much as a sheet does, and lies by the air once the skull is stripped.
        return shown | np.isin(names, _TRUNKS)

    def _under_the_skin(self) -> np.ndarray:
        if self._scene.size_mm[:2].max() < _WIDEST_CROP_MM:
            return np.ones(self.samples.shape, bool)
        dark = self.samples <= (self.floor + self._tissue_level()) / 2
        sides = np.ones(dark.shape, bool)
        sides[1:-1, 1:-1] = False  # not the top and bottom, where a slab cuts through sinuses and bone
        dark &= np.ptp(self.samples, axis=(0, 1)) > 0  # padding above or below a slab is no air
        # Air counts where it is three cells wide and in sight of a side, unlike that in the ears and nose.
        wide = ndimage.uniform_filter(dark, 3, np.float32, mode="nearest") > 0.9
        open_air = np.zeros_like(wide)
        for axis, way in product((0, 1), (np.s_[:, :], np.s_[::-1, ::-1])):
            open_air[way] |= np.logical_and.accumulate(wide[way], axis)
        if not open_air.any():
            return ~open_air
        up_to_skin = ndimage.binary_dilation(ndimage.maximum_filter(open_air, 3), mask=dark) | (dark & sides)
        deep = ndimage.distance_transform_edt(~up_to_skin, self.cell_mm) > SKIN_MM + _CELL_MM / 2
        return deep if deep.sum() * self.cell_mm.prod() >= _LEAST_BODY_MM3 else np.ones_like(deep)

    def _tissue_level(self) -> float:
        """The median in the middle of the body, wherever that lies in the scan."""
        middle = np.median(np.nonzero(self.samples >= np.float32(self.samples.mean(dtype=float))), axis=1)
        ends = np.rint([middle - 30 / self.cell_mm, middle + 30 / self.cell_mm + 1]).clip(0).astype(int)
        return float(np.median(self.samples[tuple(map(slice, *ends, strict=True))]))

    def _within_hull(self) -> np.ndarray:
        main = self._scene.arteries < OTHER
        holding = np.zeros_like(self.deep)
        holding[tuple(axis[main] if main.any() else axis for axis in self._marked_cells)] = True
        anchors = np.argwhere(holding & self.deep)
        if not len(anchors):
            return self.deep
        cells = np.argwhere(self.deep)
        # With its mirror image, or a mask that lacks one side would hide what it lacks.
        mirrored = anchors * (-1, 1, 1) + (2 * cells[:, 0].mean(), 0, 0)
        directions = (_DIRECTIONS * self.cell_mm).T.astype(np.float32)
        reach = (np.vstack([anchors, mirrored]).astype(np.float32) @ directions).max(axis=0) + _MARGIN_MM
        within = np.zeros_like(self.deep)
        within[self.deep] = (cells.astype(np.float32) @ directions <= reach).all(axis=1)
        # So small a hull is of a mask that lacks much, and the reader must see what.
        return within if within.sum() >= _LEAST_HULL_SHARE * len(cells) else self.deep
