"""Sacs: the parts of the lumen that its normal tubes do not account for, and that are shaped like a dome."""

import numpy as np
from scipy.spatial import KDTree

from angiolift.measure.curves import norms, sphere, unit
from angiolift.measure.finding import Finding
from angiolift.measure.lumen import Lumen
from angiolift.measure.surroundings import Surroundings

LEAST_HEIGHT_MM = 1.6  # forks, bends and oval vessels stand less far out of a round tube
LEAST_WIDTH_MM = 2.5  # anything thinner may be the stub of a branch
LEAST_WIDTH_VOXELS = 3.4
SWELLING = 1.45  # against the widest vessel near it. A normal fork reaches 1.3
_DIRECTIONS = sphere(300)[150:]


def least_ball(lumen: Lumen) -> float:
    """The radius of the smallest ball that a sac must hold."""
    return max(LEAST_WIDTH_MM, LEAST_WIDTH_VOXELS * lumen.voxel_width) / 2


def height_above_tubes(around: Surroundings) -> np.ndarray:
    """For each voxel, the way through the lumen to a normal tube. 0 in a piece that has none."""
    lumen = around.lumen
    inside = _within_balls(lumen.points, around.centres.data, around.tubes.radius + lumen.voxel_width / 2)
    return np.nan_to_num(lumen.nearest_of(np.flatnonzero(inside))[0], posinf=0)


def _within_balls(points: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    # With this fourth coordinate, a point is within the greatest radius of just those balls that hold it.
    balls = KDTree(np.column_stack([centres, np.sqrt(radii.max() ** 2 - radii**2 + 1e-9)]))
    return np.isfinite(balls.query(np.pad(points, ((0, 0), (0, 1))), distance_upper_bound=radii.max())[0])


def find_sacs(around: Surroundings, height: np.ndarray) -> list[Excess]:
    lumen = around.lumen
    # The last voxel or so of any vessel lies outside its tube, and would join all that stands higher.
    skin = 1.01 * lumen.step
    raised = height > skin
    way, source = lumen.nearest_of(np.flatnonzero(raised))
    rows = np.flatnonzero((height > 0) & (way <= skin))
    part = lumen.parts(raised)[source[rows]]
    kept = np.flatnonzero(np.isin(part, part[lumen.depth[rows] >= least_ball(lumen)]))
    kept = kept[np.argsort(part[kept], kind="stable")]
    parts = np.split(rows[kept], np.flatnonzero(np.diff(part[kept])) + 1) if len(kept) else []
    excesses = (Excess(around, own, height) for own in parts if height[own].max() >= LEAST_HEIGHT_MM)
    return [excess for excess in excesses if excess.is_sac()]


class Excess:
    """One connected part of the lumen outside the normal tubes.

    Attributes:
        upper: the rows of its higher half.
        base: the points where it stands on tubes, and `root` their middle.
        ball: the radius of the largest ball about any of its voxels.
        core: the same, or that of a swelling which a tube runs through and which it is the shell of.
        parent: the radius of the widest tube that it stands on.
    """

    def __init__(self, around: Surroundings, rows: np.ndarray, every_height: np.ndarray) -> None:
        lumen = self.lumen = around.lumen
        self.around, self.rows, self.every_height = around, rows, every_height
        heights = self.heights = every_height[rows]
        self.height = heights.max()
        self.upper = rows[heights >= self.height / 2]
        self.ball = lumen.depth[rows].max()
        self.base = lumen.points[rows[heights <= max(min(lumen.step, self.height / 2), heights.min())]]
        self.root = self.base.mean(axis=0)
        near = np.unique(around.centres.query(self.base)[1])
        self.parent = max(around.tubes.radius[near].max(), around.widest_tube(self.root, 1.5 * self.ball))
        self.core = float(max(self.ball, lumen.depth[around.tubes.rows[near]].max()))
        self.may_be_spindle = self.height < 1.3 * self.ball and self._extent(self.base) > 2.7 * self.ball

    def is_sac(self) -> bool:
        leaves_scan = self.lumen.at_edge[self.upper].any() and self.ball < 2 * self.parent
        is_wide = self.core >= max(SWELLING * self.parent, 1.2 * least_ball(self.lumen))
        return bool(
            (is_wide or self._is_dome()) and not (leaves_scan or self._is_lump() or self._is_ragged())
        )

    def _is_ragged(self) -> bool:
        """Part of a sheet, as of fat: it sprawls far past its ball, and tubes do not fit around it."""
        near = np.setdiff1d(self.around.rows_within(self.root, self.ball + 5 * self.parent), self.rows)
        near = near[self.lumen.piece[near] == self.lumen.piece[self.rows[0]]]
        unfitted = int(np.count_nonzero(self.every_height[near])) / max(len(near), 1)
        # A long sac spans up to 6 radii, but stands on a vessel of which a twentieth is unfitted.
        return (
            unfitted > 0.12 and self._extent(self.lumen.points[self.rows]) / self.core + 10 * unfitted > 6.6
        )

    def _is_lump(self) -> bool:
        """With no length of vessel beside it, as a piece of fat is."""
        lumen, reach = self.lumen, self.ball + min(self.ball, 4) + 3 * self.parent
        near = self.around.tubes.rows[self.around.centres.query_ball_point(self.root, 2 * reach)]
        near = near[lumen.piece[near] == lumen.piece[self.rows[0]]]
        return bool(norms(lumen.points[near] - self.root).max(initial=0) < reach)

    def _is_dome(self) -> bool:
        """Whether what is no wider than its vessel is shaped like a sac."""
        lumen, height, base = self.lumen, self.height, self._extent(self.base)
        least = least_ball(lumen)
        is_blunt = lumen.depth[self.upper].max() >= 0.78 * least
        is_large = self._extent(lumen.points[self.rows]) >= 2.3 * least
        # Two vessels that run together leave a long, low ridge. The lower a sac, the more compact it must be.
        stands_out = height >= base * np.interp(height, (LEAST_HEIGHT_MM, 3), (0.52, 0.39))
        # A dome lies to one side of its base. What fills the space between vessels has its base all round.
        offset = norms(lumen.points[self.upper].mean(axis=0) - self.root)
        is_free = offset >= 0.43 * (height - lumen.voxel_width)
        is_stub = height > 4.5 * self.ball and base > 1.8 * self.ball
        is_shaped = is_blunt and is_large and stands_out and is_free
        return bool(is_shaped and not (is_stub or self._is_elbow() or self._is_loop()))

    def _is_loop(self) -> bool:
        """A bend whose limbs have run together, as a siphon's do: a wide way leads in, and another out."""
        openings = self.rows[
            (self.heights <= self.lumen.step) & (self.lumen.depth[self.rows] >= 0.6 * self.ball)
        ]
        return len(openings) > 0 and self._extent(self.lumen.points[openings]) > 3.3 * self.ball

    def _is_elbow(self) -> bool:
        """The point of a hairpin bend, which the ridge cuts off: all vessels leave it on one side."""
        centres = self.around.centres
        is_small = self.height < 2 * self.parent and self.ball < 1.1 * self.parent
        near = centres.query_ball_point(self.root, 5 * self.parent)
        offsets = centres.data[near] - self.root
        limbs = offsets[
            (norms(offsets) > 3 * self.parent) & (self.around.tubes.radius[near] > self.parent / 2)
        ]
        return bool(is_small and len(limbs) and norms(unit(limbs).mean(axis=0)) > 0.87)

    def as_finding(self) -> Finding:
        lumen = self.lumen
        points, depth = lumen.points[self.rows], lumen.depth[self.rows]
        # What lies under the dome, without the skirts that creep along the vessel.
        own = KDTree(lumen.points[self.upper]).query(points)[0] <= self.height / 2 + lumen.step
        if self.ball >= SWELLING * self.parent:
            # Nor the piece of vessel that it has swallowed, which is lower and thinner than its lobes.
            wide = depth >= max(1.2 * self.parent, self.ball / 2)
            in_lobe = _within_balls(points, points[wide], depth[wide] + lumen.voxel_width)
            own &= in_lobe | (self.heights > 2.5 * self.parent)
        own[depth.argmax()] = True
        sac, heights = points[own], self.heights[own]
        neck, wall = self._neck(sac[heights <= max(lumen.step, heights.min())])
        return Finding(
            "bulge",
            sac.mean(axis=0),
            2 * np.hypot(self.ball, self.parent),
            2 * self.parent,
            *self.around.nearest_vessel(self.root),
            size_mm=self._extent(np.vstack([sac, wall])),
            neck_mm=self._extent(neck),
            sac_ras_mm=sac,
        )

    def _neck(self, base: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points where it meets its own vessel, not a thinner one, and that vessel's wall under them."""
        nearest = self.around.centres.query(base)[1]
        radius = self.around.tubes.radius[nearest]
        own = radius >= 0.6 * np.quantile(radius, 0.9)
        # The tubes are generous by half a voxel, and the first voxels' centres lie beyond that.
        inward = unit(self.around.centres.data[nearest[own]] - base[own])
        return base[own], base[own] + 0.6 * self.lumen.voxel_width * inward

    def _extent(self, points: np.ndarray) -> float:
        """The outermost voxel centres lie, on average, a little inside the wall."""
        return float(np.ptp(points @ _DIRECTIONS.T, axis=0).max() + 0.2 * self.lumen.voxel_width)
