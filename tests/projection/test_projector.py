import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from angiolift.projection import Geometry, Projector
from angiolift.projection.reference import rotated_backprojection, rotated_mip

geometries = st.builds(
    Geometry,
    st.tuples(*[st.integers(1, 12)] * 3),
    st.tuples(*[st.floats(0.3, 2)] * 3),
    st.lists(st.floats(-360, 360), min_size=1, max_size=4),
)
slabs = st.none() | st.floats(0.5, 10)
seeded = settings(max_examples=40, derandomize=True, deadline=None)


def noise(*shape):
    return torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def blobs(geometry):
    axes = [
        (torch.arange(n) - (n - 1) / 2) * mm for n, mm in zip(geometry.shape, geometry.spacing, strict=True)
    ]
    points = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1)
    centres = torch.tensor([[9.0, -4, 1], [-7, 8, -2]])
    return sum(torch.exp(-(points - centre).square().sum(-1) / 40) for centre in centres)


def test_right_angles_are_plain_maxima():
    volume = noise(7, 9, 4)
    geometry = Geometry(volume.shape, angles=(0, 90))
    front, side = Projector(geometry).mip(volume)
    for image, expected in ((front, volume.amax(1)), (side, volume.amax(0))):
        start = (geometry.width - len(expected)) // 2
        assert torch.equal(image[start : start + len(expected)], expected)
        assert (image[:start] == volume.min()).all()


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.6, 1, 2), (1, 0.7, 0.5)])
def test_it_agrees_with_rotating_the_volume(spacing):
    geometry = Geometry((75, 70, 6), spacing, (0, 17, 45, 90, 133, 250))
    volume, projector = blobs(geometry), Projector(geometry)
    mips = rotated_mip(volume, geometry)
    assert (projector.mip(volume) - mips).abs().max() < 0.08
    difference = projector.backproject(mips) - rotated_backprojection(mips, geometry)
    assert difference.abs().max() < 0.05 * len(geometry.angles)


@seeded
@given(geometries, slabs)
def test_backprojection_is_the_adjoint_of_the_sum(geometry, slab_mm):
    projector = Projector(geometry, slab_mm=slab_mm)
    volume = noise(2, *geometry.shape)
    sums = projector.sum(volume)
    images = noise(*sums.shape) - 0.3
    assert (sums * images).sum() == pytest.approx((volume * projector.backproject(images)).sum())


@seeded
@given(geometries, slabs)
def test_the_slabs_together_give_the_whole_mip(geometry, slab_mm):
    volume = noise(*geometry.shape)
    thin = Projector(geometry, slab_mm=slab_mm).mip(volume).unflatten(0, (len(geometry.angles), -1))
    assert torch.equal(thin.amax(1), Projector(geometry).mip(volume))


@seeded
@given(geometries, st.integers(0))
def test_pixel_and_depth_lead_back_to_the_brightest_voxel(geometry, pick):
    volume = torch.zeros(geometry.shape)
    volume.view(-1)[pick % volume.numel()] = 1
    index = volume.nonzero()[0].tolist()
    truth = [(index[a] - (geometry.shape[a] - 1) / 2) * geometry.spacing[a] for a in (0, 1)]
    for mip, depths, angle in zip(*Projector(geometry).mip_with_depth(volume), geometry.angles, strict=True):
        ((pixel, z),) = (mip * depths.isfinite()).nonzero().tolist()
        across, depth = (pixel - (geometry.width - 1) / 2) * geometry.pixel_mm, float(depths[pixel, z])
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        found = (across * cos - depth * sin, across * sin + depth * cos)
        assert z == index[2]
        assert math.dist(found, truth) <= 0.501 * geometry.pixel_mm


def test_volumes_of_a_batch_do_not_mix():
    volumes = noise(2, 3, 5, 6, 4) + torch.arange(6).view(2, 3, 1, 1, 1)
    projector = Projector(Geometry((5, 6, 4)))
    together = projector.mip(volumes)
    assert torch.equal(together[1, 2], projector.mip(volumes[1, 2]))
    assert torch.allclose(projector.backproject(together)[1, 2], projector.backproject(together[1, 2]))


@pytest.mark.parametrize("slab_mm", [None, 2.0])
def test_gradients(slab_mm):
    projector = Projector(Geometry((4, 3, 2), (1, 0.8, 2), (0, 40)), slab_mm=slab_mm)
    volume = noise(4, 3, 2).requires_grad_()
    for operator in (projector.mip, projector.sum, lambda x: projector.mip_with_depth(x)[0]):
        assert torch.autograd.gradcheck(operator, volume)
    assert torch.autograd.gradcheck(projector.backproject, projector.sum(volume).detach().requires_grad_())


def test_a_wrong_shape_is_refused():
    projector = Projector(Geometry((4, 3, 2)))
    with pytest.raises(ValueError, match=r"ends in \(4, 3, 2\), got \(3, 4, 2\)"):
        projector.mip(torch.zeros(3, 4, 2))
    with pytest.raises(ValueError, match="expected images"):
        projector.backproject(torch.zeros(4, 3, 2))
    with pytest.raises(ValueError, match="positive"):
        Geometry((4, 3, 2), (1, 0, 1))
