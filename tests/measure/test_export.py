import json
from collections import Counter

import nibabel as nib
import numpy as np
import pytest

from angiolift.measure import export, measure
from tests.measure.shapes import changed, draw, straight

CENTRE_RAS, CENTRE_LPS = np.array([40, -25, 10]), (-40, 25, 10)


@pytest.fixture(params=[1, -1], ids=["right-handed", "left-handed"])
def mask(request):
    axis = straight(60) + CENTRE_RAS
    drawn = draw([(axis, changed(axis, 2.5, -60, 5, CENTRE_RAS))], (0.5, 0.5, 0.8), margin=-1)
    return drawn.as_reoriented([[0, request.param], [1, 1], [2, 1]])


def read_stl(path):
    content = path.read_bytes()
    assert b"SPACE=LPS" in content[:80]
    assert len(content) == 84 + 50 * int.from_bytes(content[80:84], "little")
    return np.frombuffer(content, "(3,)<f4, (3,3)<f4, <u2", offset=84)["f1"].astype(float)


def assert_closed(triangles):
    corners = np.unique(triangles.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(-1, 3)
    edges = Counter(zip(corners.ravel(), np.roll(corners, 1, axis=1).ravel(), strict=True))
    assert all(edges[end, start] == count for (start, end), count in edges.items())


def test_the_surface_is_closed_faces_outward_and_lies_in_lps(mask, tmp_path):
    export.save_surface(mask, tmp_path / "surface.stl")
    triangles = read_stl(tmp_path / "surface.stl")
    assert_closed(triangles)
    volumes = np.linalg.det(triangles) / 6
    assert volumes.sum() == pytest.approx(measure(mask).volume_mm3, rel=0.03)
    assert volumes @ triangles.sum(axis=1) / 4 / volumes.sum() == pytest.approx(CENTRE_LPS, abs=1)


def test_a_ragged_surface_is_closed_across_blocks(tmp_path):
    voxels = (np.random.default_rng(0).random((30, 27, 26)) < 0.3).astype(np.uint8)
    export.save_surface(nib.Nifti1Image(voxels, np.eye(4)), tmp_path / "surface.stl")
    assert_closed(read_stl(tmp_path / "surface.stl"))


def test_centrelines_are_the_branches_in_lps(mask, tmp_path):
    measures = measure(mask)
    export.save_centrelines(measures, tmp_path / "lines.vtk")
    lines = (tmp_path / "lines.vtk").read_text().splitlines()
    (branch,) = measures.branches
    count = len(branch.radius_mm)
    assert "SPACE=LPS" in lines[1]
    assert lines[4] == f"POINTS {count} float"
    assert np.loadtxt(lines[5 : 5 + count]) == pytest.approx(branch.points_ras_mm * (-1, -1, 1), abs=0.001)
    assert lines[5 + count : 7 + count] == [
        f"LINES 1 {count + 1}",
        " ".join(map(str, [count, *range(count)])),
    ]
    assert np.loadtxt(lines[-count:]) == pytest.approx(branch.radius_mm, abs=0.001)


def test_findings_are_markups_in_lps(mask, tmp_path):
    export.save_findings(measure(mask), tmp_path / "findings.mrk.json")
    (markup,) = json.loads((tmp_path / "findings.mrk.json").read_text())["markups"]
    (point,) = markup["controlPoints"]
    assert markup["coordinateSystem"] == "LPS"
    assert point["label"].startswith("1 narrowing")
    assert point["position"] == pytest.approx(CENTRE_LPS, abs=1)
