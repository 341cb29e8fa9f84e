import copy

import torch

from angiolift.training.muon import Muon


def step(network, optimizer):
    torch.manual_seed(1)
    images = torch.randn(4, 2, 6, 6)
    optimizer.zero_grad()
    loss = (network(images) - images[:, :1, 1:-1, 1:-1]).square().mean()
    loss.backward()
    optimizer.step()
    return loss.item()


def test_it_learns_every_layer_and_resumes_exactly():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Conv2d(2, 8, 3), torch.nn.ReLU(), torch.nn.Conv2d(8, 1, 1))
    start, optimizer = copy.deepcopy(network), Muon(network.parameters(), 0.02, fused=True)
    losses = [step(network, optimizer) for _ in range(40)]
    assert losses[-1] < 0.2 * losses[0]
    assert not any(map(torch.equal, network.parameters(), start.parameters(), strict=True))

    twin = copy.deepcopy(network)
    resumed = Muon(twin.parameters(), 0.02, fused=True)
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    step(network, optimizer), step(twin, resumed)
    assert all(map(torch.equal, network.parameters(), twin.parameters(), strict=True))


def test_mixed_precision_skips_a_step_whose_gradient_overflowed():
    layer, scaler = torch.nn.Linear(8, 8), torch.amp.GradScaler("cpu")
    before, optimizer = layer.weight.clone(), Muon(layer.parameters(), 0.02, fused=True)
    scaler.scale(layer(torch.full((8,), 1e38)).sum()).backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    assert torch.equal(layer.weight, before)
