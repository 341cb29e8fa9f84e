import pytest
import torch
from torch.nn import functional

from angiolift.networks.lift import heads, network, rays
from angiolift.networks.lift.loss import LiftLoss
from angiolift.networks.lift.sparse import Neighbourhood, gather_neighbours, windows
from angiolift.pipeline.model import load_model


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def tubes(shape, radius, pitch):
    x, y = torch.meshgrid(*(torch.arange(size) % pitch - pitch / 2 for size in shape[:2]), indexing="ij")
    inside = (radius + 0.5 - torch.hypot(x, y)).clamp(0, 1)[:, :, None].expand(shape)
    return 2 * inside + 0.05 * torch.randn(shape), inside > 0.5


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 8, 7), (6, 3, 4)])
def test_cells_are_max_pooling(shape):
    volume = torch.randn(shape)
    assert torch.equal(rays.cell_maxima(volume), functional.max_pool3d(volume[None], 2, ceil_mode=True)[0])


def test_windows_repeat_the_edge():
    volume = torch.randn(4, 5, 3)
    padded = functional.pad(volume[None], (2,) * 6, mode="replicate")[0]
    origins = torch.ones(4, 5, 3).nonzero()
    expected = [padded[x : x + 5, y : y + 5, z : z + 5].flatten() for x, y, z in origins]
    assert torch.equal(windows(volume, origins, range(-2, 3)), torch.stack(expected))


def test_neighbours_and_their_gradient_match_a_dense_volume():
    chosen = torch.rand(5, 4, 6) < 0.5
    around = Neighbourhood(chosen.nonzero(), chosen.shape)
    (rows,) = around.rows_around(around.places)
    values = torch.randn(int(chosen.sum()), 2, dtype=torch.float64, requires_grad=True)

    def gathered(values):
        return gather_neighbours(functional.pad(values, (0, 0, 1, 0)), rows)

    dense = torch.zeros(7, 6, 8, 2, dtype=torch.float64)
    dense[1:-1, 1:-1, 1:-1][chosen] = values.detach()
    expected = [dense[x : x + 3, y : y + 3, z : z + 3].flatten() for x, y, z in chosen.nonzero()]
    assert torch.equal(gathered(values), torch.stack(expected))
    assert torch.autograd.gradcheck(gathered, values, fast_mode=True)


@pytest.mark.parametrize("cell_rounds", [0, 3])
def test_blocks_and_chunks_leave_no_seam(monkeypatch, cell_rounds):
    lift, volume = network.LiftNet(cell_rounds=cell_rounds).eval(), torch.randn(1, 1, 41, 22, 19)
    torch.nn.init.normal_(lift.rays.context_out.weight, std=0.1)
    with torch.no_grad():
        whole = lift(volume)
        monkeypatch.setattr(network, "_BLOCK_CELLS", 200)
        monkeypatch.setattr(heads, "_CHUNK_ROWS", 100)
        monkeypatch.setattr(rays, "_CHUNK_PIXELS", 1)
        monkeypatch.setattr(rays, "_CHUNK_VOXELS", 1)
        assert (whole > network.REJECTED).sum() > 1000
        assert torch.allclose(lift(volume), whole, atol=1e-4)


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


def test_it_learns():
    volume, label = (part[None, None] for part in tubes((24, 24, 8), radius=2, pitch=12))
    lift = network.LiftNet()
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
    assert not len(stages[0].positions)
    assert lift.rays.threshold.bias.grad[0] < 0
