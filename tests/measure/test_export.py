"""The files for other programs, read back with VTK."""

import json
from collections import Counter

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkFeatureEdges, vtkPolyDataConnectivityFilter
from vtkmodules.vtkIOGeometry import vtkSTLReader
from vtkmodules.vtkIOLegacy import vtkPolyDataReader

from angiolift.errors import InputError
from angiolift.io import read_label
from angiolift.measure import export, measure
from angiolift.measure.openings import cut_ends
from angiolift.measure.surface import Mesh, smooth_surface
from tests.measure.shapes import OBLIQUE, SPACINGS, ball, changed, draw, fork, helix, straight

CENTRE_RAS, CENTRE_LPS = np.array([40, -25, 10]), (-40, 25, 10)
TO_LPS = np.array([-1, -1, 1])


@pytest.fixture(params=[1, -1], ids=["right-handed", "left-handed"])
def mask(request):
    axis = straight(60) + CENTRE_RAS
    drawn = draw([(axis, changed(axis, 2.5, -60, 5, CENTRE_RAS))], (0.5, 0.5, 0.8), margin=-1)
    return drawn.as_reoriented([[0, request.param], [1, 1], [2, 1]])


@pytest.fixture(scope="module")
def named_fork():
    """A right carotid, which forks into its MCA and its ACA."""
    axes = fork(40, 20)
    drawn = draw(list(zip(axes, (2.2, 1.6, 1.3), strict=True)))
    inside = np.argwhere(drawn.dataobj)
    nearest = (nib.affines.apply_affine(drawn.affine, inside) @ np.array([a[-1] for a in axes]).T).argmax(1)
    drawn.dataobj[tuple(inside.T)] = np.array([4, 5, 11])[nearest]
    return drawn


def save(mask, folder, **options):
    return export.save_geometry(mask, measure(mask), folder / "m.json", **options)


def read(reader, path):
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def points_of(data):
    return vtk_to_numpy(data.GetPoints().GetData()).astype(float)


def surface_in(folder):
    assert b"SPACE=LPS" in (folder / "m.surface.stl").read_bytes()[:80]
    data = read(vtkSTLReader(), folder / "m.surface.stl")
    return data, Mesh(points_of(data), vtk_to_numpy(data.GetPolys().GetConnectivityArray()).reshape(-1, 3))


def pieces(data):
    """The points of each connected piece."""
    joined = vtkPolyDataConnectivityFilter()
    joined.SetInputData(data)
    joined.SetExtractionModeToAllRegions()
    joined.ColorRegionsOn()
    joined.Update()
    region = vtk_to_numpy(joined.GetOutput().GetPointData().GetArray("RegionId"))
    return [points_of(joined.GetOutput())[region == number] for number in np.unique(region)]


def rims(data):
    edges = vtkFeatureEdges()
    edges.SetInputData(data)
    edges.FeatureEdgesOff()
    edges.Update()
    return pieces(edges.GetOutput()) if edges.GetOutput().GetNumberOfCells() else []


def assert_watertight(mesh):
    edges = Counter(zip(mesh.faces.ravel(), np.roll(mesh.faces, 1, axis=1).ravel(), strict=True))
    assert all(count == edges[end, start] == 1 for (start, end), count in edges.items())


def surface_of(mask):
    return smooth_surface(np.argwhere(mask.dataobj), mask.affine)


def radii_about(direction, points):
    along = points @ direction
    return along, np.linalg.norm(points - along[:, None] * direction, axis=1)


def test_the_surface_is_watertight_faces_outward_and_lies_in_lps(mask, tmp_path):
    save(mask, tmp_path)
    _, mesh = surface_in(tmp_path)
    assert_watertight(mesh)
    triangles = mesh.points[mesh.faces]
    volumes = np.linalg.det(triangles) / 6
    assert volumes.sum() == pytest.approx(measure(mask).volume_mm3, rel=0.02)
    assert volumes @ triangles.sum(axis=1) / 4 / volumes.sum() == pytest.approx(CENTRE_LPS, abs=1)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.floats(0.05, 0.95))
def test_any_voxels_give_a_watertight_surface_across_blocks(seed, share):
    voxels = np.random.default_rng(seed).random((9, 9, 9)) < share
    assert_watertight(smooth_surface(np.argwhere(voxels) + 19, np.eye(4)))


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("radius", [0.9, 1.5, 3])
def test_a_tube_is_smooth_and_within_a_quarter_voxel_of_its_diameter(spacing, radius):
    mesh, voxel = surface_of(draw([(straight(30), radius)], spacing)), np.prod(spacing) ** (1 / 3)
    along, radii = radii_about(OBLIQUE, mesh.points)
    wall = abs(along) < 12
    assert 2 * radii[wall].mean() == pytest.approx(2 * radius, abs=voxel / 4)
    true_normals = (mesh.points - along[:, None] * OBLIQUE) / radii[:, None]
    assert np.degrees(np.arccos(np.vecdot(mesh.normals(), true_normals)[wall])).mean() < 13


def test_a_short_narrowing_keeps_its_depth():
    axis = straight(30)
    along, radii = radii_about(OBLIQUE, surface_of(draw([(axis, changed(axis, 2, -65, 3))])).points)
    assert 2 * radii[abs(along) < 0.3].mean() == pytest.approx(1.4, abs=0.5 / 4)


def test_a_thread_of_voxels_is_one_body_and_specks_and_hollows_are_left_out(tmp_path):
    voxels = np.zeros((40, 40, 40), np.uint8)
    voxels[2:14, 2:14, 2:14] = voxels[(np.arange(38),) * 3] = voxels[30, 3, 3] = 1
    voxels[6, 8, 9] = 0
    save(nib.Nifti1Image(voxels, np.eye(4)), tmp_path)
    (body,) = pieces(surface_in(tmp_path)[0])
    assert body[:, 2].max() > 36.5


def test_ends_are_cut_flat_and_square_to_their_vessels(named_fork, tmp_path):
    assert save(named_fork, tmp_path, open_ends=True) == ["3 ends of the surface are cut open."]
    data, _ = surface_in(tmp_path)
    openings = rims(data)
    assert len(openings) == 3 and len(pieces(data)) == 1
    for axis, radius in zip(fork(40, 20), (2.2, 1.6, 1.3), strict=True):
        rim = min(openings, key=lambda rim: np.linalg.norm(rim[0] * TO_LPS - axis[-1])) * TO_LPS
        _, extents, (*_, normal) = np.linalg.svd(rim - rim.mean(axis=0))
        assert extents[2] < 0.02 and abs(normal @ axis[-1] / 20) > 0.98
        assert radii_about(axis[-1] / 20, rim)[1].mean() == pytest.approx(radius, abs=0.15)


def test_a_cut_spares_the_vessel_beside_it_and_lies_clear_of_the_scans_edge(mask, tmp_path):
    save(draw([(helix(5, 4, 2), 1.2)]), tmp_path, open_ends=True)
    data, _ = surface_in(tmp_path)
    assert (len(rims(data)), len(pieces(data))) == (2, 1)
    save(mask, tmp_path, open_ends=True)
    openings = rims(surface_in(tmp_path)[0])
    assert len(openings) == 2
    for rim in openings:
        assert radii_about(OBLIQUE, rim * TO_LPS - CENTRE_RAS)[1] == pytest.approx(2.5, abs=0.3)


def test_a_vessel_that_grazes_the_scans_edge_is_opened_along_it(tmp_path):
    axis = straight(30, np.array([0.8, 0, 0.6]))
    whole = draw([(axis, 2.5)])
    save(whole.slicer[:, :, 24:34], tmp_path, open_ends=True)
    assert [np.ptp(rim[:, 2]) for rim in rims(surface_in(tmp_path)[0])] == pytest.approx([0, 0], abs=0.02)


def test_a_branch_that_ends_in_a_sac_is_not_opened(named_fork):
    sac = nib.affines.apply_affine(named_fork.affine, np.argwhere(named_fork.dataobj == 5))
    _, *counts = cut_ends(surface_of(named_fork), measure(named_fork).branches, sac, read_label(named_fork))
    assert counts == [2, 0]


def test_centrelines_are_one_tree_from_the_widest_end(named_fork, tmp_path):
    save(named_fork, tmp_path)
    branches = measure(named_fork).branches
    tree = read(vtkPolyDataReader(), tmp_path / "m.centrelines.vtk")
    assert len(pieces(tree)) == 1
    number, parent = (vtk_to_numpy(tree.GetCellData().GetArray(name)) for name in ("Branch", "Parent"))
    (root,) = number[parent == -1]
    assert branches[root].radius_mm.mean() == pytest.approx(2.2, abs=0.2)
    assert sorted(parent) == [-1, root, root]
    arteries = vtk_to_numpy(tree.GetCellData().GetArray("Artery"))
    assert (arteries[root], sorted(arteries)) == (4, [4, 5, 11])
    cells = tree.GetLines()
    lines = np.split(vtk_to_numpy(cells.GetConnectivityArray()), vtk_to_numpy(cells.GetOffsetsArray())[1:-1])
    assert {line[0] for line in lines} == {lines[root][0], lines[root][-1]}
    for line, branch in zip(lines, branches, strict=True):
        points, radii = points_of(tree)[line] * TO_LPS, vtk_to_numpy(tree.GetPointData().GetArray("Radius"))
        way = 1 if np.allclose(points[0], branch.points_ras_mm[0], atol=0.001) else -1
        assert points[::way] == pytest.approx(branch.points_ras_mm, abs=0.001)
        assert radii[line][::way][1:-1] == pytest.approx(branch.radius_mm[1:-1], abs=0.001)


def test_chosen_arteries_alone_make_the_surface(named_fork, tmp_path):
    save(named_fork, tmp_path, arteries=["r-ica", "MCA"])
    _, mesh = surface_in(tmp_path)
    assert_watertight(mesh)
    volume = np.isin(named_fork.dataobj, (4, 5)).sum() * 0.5**3
    assert np.linalg.det(mesh.points[mesh.faces]).sum() / 6 == pytest.approx(volume, rel=0.03)


@pytest.mark.parametrize(("name", "cause"), [("R-MAC", "did you mean R-MCA"), ("L-MCA", "not seen")])
def test_an_artery_that_is_not_there_is_refused_before_anything_is_written(named_fork, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        save(named_fork, tmp_path, arteries=["R-ICA", name])
    assert not list(tmp_path.iterdir())


def test_an_empty_mask_gives_empty_files(tmp_path):
    save(nib.Nifti1Image(np.zeros((5, 5, 5), np.uint8), np.eye(4)), tmp_path, open_ends=True)
    assert read(vtkPolyDataReader(), tmp_path / "m.centrelines.vtk").GetNumberOfPoints() == 0
    assert (tmp_path / "m.surface.stl").stat().st_size == 84


def test_findings_are_markups_in_lps(mask, tmp_path):
    save(mask, tmp_path)
    (markup,) = json.loads((tmp_path / "m.findings.mrk.json").read_text())["markups"]
    (point,) = markup["controlPoints"]
    assert markup["coordinateSystem"] == "LPS"
    assert point["label"].startswith("1 Narrowing of") and "at its narrowest" in point["description"]
    assert point["position"] == pytest.approx(CENTRE_LPS, abs=1)


def test_an_aneurysms_voxels_are_a_mask_that_goes_when_it_does(mask, tmp_path):
    centre = 4 * np.array([2, -3, 0]) / np.sqrt(13)
    sac = draw([(straight(50), 1.8), ball(centre, 3.5)]).as_reoriented([[2, -1], [0, 1], [1, 1]])
    save(sac, tmp_path)
    saved = nib.load(tmp_path / "m.aneurysms.nii.gz")
    inside = nib.affines.apply_affine(saved.affine, np.argwhere(np.asarray(saved.dataobj) == 1))
    assert len(inside) * 0.5**3 == pytest.approx(4 / 3 * np.pi * 3.5**3, rel=0.25)
    assert inside.mean(axis=0) == pytest.approx(centre, abs=1)
    save(mask, tmp_path)
    assert not (tmp_path / "m.aneurysms.nii.gz").exists()
