from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional

from angiolift.networks.lift import heads, network, rays, sparse, volumes
from angiolift.networks.lift.loss import LiftLoss
from angiolift.networks.lift.sparse import Neighbourhood, gather_neighbours
from angiolift.networks.lift.volumes import Volumes
from angiolift.pipeline.intensity import normalise, normalised_values
from angiolift.pipeline.levels import Levels
from angiolift.pipeline.model import load_model


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def tubes(shape, radius, pitch):
    x, y = torch.meshgrid(*(torch.arange(size) % pitch - pitch / 2 for size in shape[:2]), indexing="ij")
    inside = (radius + 0.5 - torch.hypot(x, y)).clamp(0, 1)[:, :, None].expand(shape)
    return 2 * inside + 0.05 * torch.randn(shape), inside > 0.5


KINDS = [{}, {"reaches": [1, 2], "ray_stride": 2}]


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 8, 7), (6, 3, 4)])
def test_cells_are_max_pooling(count, shape):
    batch = torch.randn(count, *shape)
    assert torch.equal(Volumes(batch).cell_maxima(), functional.max_pool3d(batch, 2, ceil_mode=True))


def test_windows_repeat_the_edge():
    batch = torch.randn(2, 4, 5, 3)
    padded = functional.pad(batch, (2,) * 6, mode="replicate")
    origins = torch.ones_like(batch).nonzero()
    expected = [padded[n, x : x + 5, y : y + 5, z : z + 5].flatten() for n, x, y, z in origins]
    assert torch.equal(Volumes(batch).windows(origins, range(-2, 3)), torch.stack(expected))


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "u4", "f4", "f8"] * 4)
def test_stored_values_read_like_the_normalised_volume(monkeypatch, request, dtype):
    monkeypatch.setattr(volumes, "_CHUNK_VOXELS", 100)
    rng = np.random.default_rng(request.node.callspec.indices["dtype"])
    top = 250 if dtype == "u1" else 30_000 if dtype == "i2" else 60_000
    values = rng.uniform(0, top, rng.integers(2, 12, 3)).astype(dtype)
    if dtype[0] == "f":
        values.flat[rng.integers(values.size, size=3)] = np.nan, np.inf, -np.inf
    stored = torch.from_numpy(values[1:].transpose(rng.permutation(3)))
    flipped, levels = np.flatnonzero(rng.random(3) < 0.5).tolist(), Levels(top / 10, top / 2, top, top / 3)
    lazy = Volumes(stored[None], flipped, partial(normalised_values, levels=levels))
    whole = Volumes(normalise(stored, levels, flipped)[None])
    origins = torch.ones(whole.shape).nonzero()
    torch.testing.assert_close(lazy.cell_maxima(), whole.cell_maxima())
    twice = replace(lazy, stored=stored.expand(2, *stored.shape))  # A batch takes the way that a GPU does.
    torch.testing.assert_close(twice.cell_maxima()[1:], whole.cell_maxima())
    torch.testing.assert_close(*(each.windows(origins, range(-1, 3)) for each in (lazy, whole)))


@pytest.mark.parametrize("reach", [1, 3])
def test_neighbours_and_their_gradient_match_a_dense_batch(reach):
    chosen = torch.rand(2, 5, 4, 6) < 0.5
    rows = Neighbourhood(chosen.nonzero(), chosen.shape, 3).rows(reach)
    values = torch.randn(int(chosen.sum()), 2, dtype=torch.float64, requires_grad=True)

    def gathered(values):
        return gather_neighbours(functional.pad(values, (0, 0, 1, 0)), rows)

    dense = torch.zeros(*chosen.shape, 2, dtype=torch.float64).index_put((chosen,), values.detach())
    dense = functional.pad(dense, (0, 0, *[reach] * 6))
    expected = [
        dense[n, x::reach, y::reach, z::reach][:3, :3, :3].flatten() for n, x, y, z in chosen.nonzero()
    ]
    assert torch.equal(gathered(values), torch.stack(expected))
    assert torch.autograd.gradcheck(gathered, values, fast_mode=True)


@pytest.mark.parametrize("settings", KINDS)
def test_blocks_and_chunks_leave_no_seam(monkeypatch, settings):
    lift, volume = network.LiftNet(**settings).eval(), torch.randn(1, 1, 41, 22, 19)
    torch.nn.init.normal_(lift.rays.context_out.weight, std=0.1)
    with torch.no_grad():
        whole = lift(volume)
        monkeypatch.setattr(network, "_BLOCK_CELLS", 200)
        for module, name in (heads, "CHUNK_ROWS"), (sparse, "CHUNK_ROWS"):
            monkeypatch.setattr(module, name, 100)
        for module, name in (rays, "_CHUNK_PIXELS"), (rays, "_CHUNK_CELLS"), (volumes, "_CHUNK_VOXELS"):
            monkeypatch.setattr(module, name, 1)
        assert (whole > network.REJECTED).sum() > 1000
        assert torch.allclose(lift(volume), whole, atol=1e-4)


@pytest.mark.parametrize("settings", KINDS)
def test_a_batch_has_the_mean_loss_of_its_volumes(settings):
    lift = network.LiftNet(context_share=1, training_limit=10**6, **settings)
    torch.nn.init.normal_(lift.rays.context_out.weight, std=0.1)
    batch = torch.randn(3, 1, 21, 18, 9)
    alone = [LiftLoss()(lift(each), each > 1) for each in batch.split(1)]
    torch.testing.assert_close(LiftLoss()(lift(batch), batch > 1), sum(alone) / 3)


def test_vessels_may_fill_much_of_a_volume():
    volume, label = tubes((32, 32, 20), radius=5, pitch=16)
    with torch.no_grad():
        mask = load_model().network(volume[None, None])[0, 0] > 0
    assert label.float().mean() > 0.25
    assert mask[label].float().mean() > 0.8


def test_blind_rays_hear_nothing_from_the_u_nets():
    lift = network.LiftNet(blind_rays=True)
    LiftLoss()(lift(torch.randn(1, 1, 16, 16, 16)), torch.ones(1, 1, 16, 16, 16)).backward()
    assert lift.rays.unet.first[0].weight.grad is None
    assert lift.rays.threshold.bias.grad.any()


@pytest.mark.parametrize("settings", KINDS)
def test_it_learns(settings):
    volume, label = (part[None, None] for part in tubes((24, 24, 8), radius=2, pitch=12))
    lift = network.LiftNet(**settings)
    optimizer = torch.optim.Adam(lift.parameters(), 0.003)
    for _ in range(40):
        optimizer.zero_grad()
        LiftLoss()(lift(volume), label).backward()
        optimizer.step()
    assert ((lift.eval()(volume) > 0) == label).float().mean() > 0.98


def test_a_step_in_which_nothing_passes_still_teaches_the_gate():
    lift = network.LiftNet()
    lift.rays.threshold.bias.data[0] = -10
    stages = lift(torch.zeros(1, 1, 8, 8, 8))
    LiftLoss()(stages, torch.ones(1, 1, 8, 8, 8)).backward()
    assert not len(stages.positions)
    assert lift.rays.threshold.bias.grad[0] < 0
