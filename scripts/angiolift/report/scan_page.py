"""What a scan's page shows: values for its template, and voxels for its scripts."""

from typing import Any

import numpy as np

from angiolift.artery_values import ARTERIES
from angiolift.measure.artery_table import ArteryMeasures
from angiolift.measure.curves import arc_length
from angiolift.measure.finding import Finding
from angiolift.measure.measures import Measures
from angiolift.report.cloud import Cloud
from angiolift.report.interior import SKIN_MM, Interior
from angiolift.report.scene import Scene
from angiolift.report.slices import Block

MOST_FINDINGS_SHOWN = 40
MOST_FINDINGS_MARKED = 12  # more would hide the vessels in a view of the whole scan
# At a byte each and as text, these and the cloud leave a page under 15 MB, even of noise.
_VOXELS_OF_CIRCLE, _VOXELS_OF_FINDINGS = 2_200_000, 3_600_000
_ABOUT_CIRCLE_MM = np.array([18, 12, 14])
# Shown even near air, which in a scan stripped of its skull is the brain's edge. Too little for a face.
_SPARED_OF_CIRCLE_MM, _SPARED_OF_FINDING_MM = 18, 6
_POINTS_OF_A_COURSE = 160
_DIAMETER_BINS_MM = np.arange(0, 6.5, 0.5)


class ScanPage:
    def __init__(self, measures: Measures, scene: Scene, interior: Interior, cloud: Cloud) -> None:
        self._measures, self._scene, self._interior, self._cloud = measures, scene, interior, cloud

    def values(self) -> dict[str, Any]:
        measures, scene = self._measures, self._scene
        shown = measures.findings[:MOST_FINDINGS_SHOWN]
        findings = [self._finding(finding, _VOXELS_OF_FINDINGS // max(len(shown), 3)) for finding in shown]
        present = np.flatnonzero(np.bincount(scene.arteries))
        return {
            "measures": measures,
            "scene": scene,
            "skin_mm": SKIN_MM,
            "legend": [artery for artery in ARTERIES.values() if artery.value in present and scene.is_named],
            "courses": {a.value: self._course(a) for a in measures.arteries if len(a.radius_mm) > 1},
            "findings": findings,
            "marked": findings[:MOST_FINDINGS_MARKED],
            "circle": self._circle(),
            "histogram": self._length_by_diameter(),
            "data": {
                "cloud": self._cloud.for_page(scene),
                "colours": scene.colours,
                "oriented": scene.is_oriented,
            },
        }

    def _finding(self, finding: Finding, most_voxels: int) -> dict[str, Any]:
        scene, place = self._scene, finding.position_ras_mm
        size = max(finding.size_mm or 0, finding.length_mm or 0, finding.diameter_mm, 4)
        # Where voxels are short, less of the surroundings serves a reader better than fewer slices.
        affordable = 0.9 * (most_voxels * scene.spacing.prod()) ** (1 / 3)
        side = max(min(32, affordable), 16, 4 * finding.vessel_diameter_mm, 2 * size)
        block = Block.around(
            scene, self._interior, place, side, most_voxels=most_voxels, spared_mm=_SPARED_OF_FINDING_MM
        )
        along = finding.vessel.along - finding.along_mm
        near = abs(along) <= side / 2
        radius = finding.vessel.width if finding.kind == "bulge" else finding.vessel.radius
        return {
            "finding": finding,
            "place": self._cloud.place(scene, place),
            "profile": _profile(along[near], radius[near]),
            **self._slices(block, place, side),
        }

    def _circle(self) -> dict[str, Any] | None:
        circle = self._measures.circle_of_willis
        segments = circle.segments.items() if circle else ()
        places = {name: part.position_ras_mm for name, part in segments if part.position_ras_mm is not None}
        if not places:
            return None
        low, high = np.min(list(places.values()), axis=0), np.max(list(places.values()), axis=0)
        # The limit keeps wrongly named segments from stretching the box over the head.
        centre, size = (low + high) / 2, np.minimum(high - low + 2 * _ABOUT_CIRCLE_MM, 80)
        block = Block.around(
            self._scene,
            self._interior,
            centre,
            size,
            most_voxels=_VOXELS_OF_CIRCLE,
            spared_mm=_SPARED_OF_CIRCLE_MM,
        )
        stops = {name: block.place(self._scene, place) for name, place in places.items()}
        return {"stops": stops, **self._slices(block, centre, size.max())}

    def _slices(self, block: Block, centre_ras_mm: np.ndarray, side_mm: float) -> dict[str, Any]:
        view = {"centre": block.place(self._scene, centre_ras_mm), "side": float(side_mm)}
        return {
            "block": block.for_page(self._scene) | view,
            "is_thinned": bool((block.step > 1).any()),
            "is_cut": not block.grey.all(),
        }

    def _course(self, artery: ArteryMeasures) -> dict[str, Any]:
        along = arc_length(artery.points_ras_mm)
        wanted = np.linspace(0, along[-1], _POINTS_OF_A_COURSE)
        *points, radius = (np.interp(wanted, along, x) for x in (*artery.points_ras_mm.T, artery.radius_mm))
        return {
            "profile": _profile(wanted, radius),
            "length_mm": float(along[-1]),
            "places": self._cloud.place(self._scene, np.column_stack(points)),
        }

    def _length_by_diameter(self) -> list[dict[str, float]]:
        """For each bin: its least diameter, and the length in it that is and is not wide enough to judge."""
        branches = self._measures.branches
        diameter = np.concatenate([[], *(b.radius_mm[1:] + b.radius_mm[:-1] for b in branches)])
        steps = np.concatenate([[], *(branch.steps_mm for branch in branches)])
        lengths = np.zeros((len(_DIAMETER_BINS_MM), 2))
        thin = diameter < self._measures.thinnest_judged_mm
        np.add.at(lengths, (np.digitize(diameter, _DIAMETER_BINS_MM) - 1, 1 * thin), steps)
        return [
            {"from": least, "judged": judged, "thin": thin, "total": judged + thin}
            for least, (judged, thin) in zip(_DIAMETER_BINS_MM.tolist(), lengths.tolist(), strict=True)
        ]


def _profile(along: np.ndarray, radius: np.ndarray) -> dict[str, Any]:
    """Diameter against distance, as the points of an SVG line."""
    points = " ".join(map("{:.2f},{:.2f}".format, along.tolist(), (2 * radius).tolist(), strict=True))
    return {"points": points, "widest": float(2 * radius.max(initial=0))}
