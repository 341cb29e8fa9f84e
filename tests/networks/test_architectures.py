import pytest
import torch
from torch import nn

from angiolift import InputError
from angiolift.networks import ARCHITECTURES, build_network
from angiolift.networks.lift.loss import LiftLoss
from angiolift.phantoms import head_phantom
from angiolift.pipeline.grid import NetworkGrid
from angiolift.pipeline.levels import AIR
from angiolift.pipeline.model import load_model
from angiolift.pipeline.steps import Projectd

SMALL = {name: {"features": [2, 4, 8]} for name in ARCHITECTURES if name != "lift"}


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 33, 2), (19, 16, 23)])
def test_any_size_gives_logits_of_that_size_for_each_volume_alone(name, shape):
    torch.manual_seed(0)
    network = build_network(name, SMALL.get(name, {})).eval()
    volumes = torch.randn(2, 1, *shape)
    with torch.no_grad():
        logits = network(volumes)
        assert logits.shape == volumes.shape
        assert logits.isfinite().all()
        assert torch.allclose(logits[1:], network(volumes[1:]), atol=1e-3)


@pytest.mark.parametrize("name", ["lift", "paper"])
def test_half_precision_trains_and_changes_little(name):
    """What a GPU does, as far as a CPU can show it."""
    torch.manual_seed(0)
    network, volume = build_network(name, SMALL.get(name, {})), torch.randn(1, 1, 12, 10, 8)
    loss = LiftLoss() if name == "lift" else nn.BCEWithLogitsLoss()
    with torch.autocast("cpu", torch.float16):
        loss(network(volume), (volume > 1).float()).backward()
        half = network.eval()(volume)
    assert all(p.grad.isfinite().all() for p in network.parameters() if p.grad is not None)
    assert (half.sigmoid() - network(volume).sigmoid()).abs().mean() < 0.01


@torch.no_grad()
def test_lift_works_in_3d_only_where_its_projections_see_a_vessel():
    """Its heads are 3D windows, so what makes it fast is how few voxels reach them."""
    made, network, reached = head_phantom(0, spacing=0.8, shape=(64, 64, 48)), load_model().network, []
    network.voxels.register_forward_pre_hook(lambda _, given: reached.append(8 * int(given[3].any(1).sum())))
    volume = NetworkGrid(made.image.shape, made.affine).prepare(made.image)
    found = int((network(volume[None, None]) > 0).sum())
    assert 0 < found <= sum(reached) < 0.25 * volume.numel()
    reached.clear()
    network(torch.full((1, 1, 64, 64, 48), AIR))
    assert sum(reached) == 0


def test_the_papers_network_has_its_widths_and_trains_end_to_end():
    widths = {m.out_channels for m in build_network("paper", {}).modules() if isinstance(m, nn.Conv2d)}
    assert widths == {1, 32, 64, 128, 256, 512}
    torch.manual_seed(0)
    network = build_network("paper", SMALL["paper"])
    network(torch.randn(1, 1, 12, 10, 8)).sigmoid().mean().backward()
    for parameter in (network.backshift, network.shift, network.log_scale, next(network.unet.parameters())):
        assert parameter.grad.abs().sum() > 0


def test_the_3d_unet_has_the_papers_widths_and_dropout():
    layers = list(build_network("unet3d", {}).modules())
    assert {m.out_channels for m in layers if isinstance(m, nn.Conv3d)} == {1, 4, 8, 16}
    assert max(m.p for m in layers if isinstance(m, nn.Dropout)) == 0.5


def test_a_slice_is_segmented_without_its_neighbours():
    torch.manual_seed(0)
    network, volume = build_network("slices", SMALL["slices"]).eval(), torch.randn(1, 1, 12, 10, 40)
    with torch.no_grad():
        assert torch.allclose(network(volume)[..., 35:36], network(volume[..., 35:36]), atol=1e-5)


def test_random_angles_change_in_training_alone_and_the_filter_learns():
    torch.manual_seed(0)
    network = build_network("random", SMALL["random"] | {"views": 4})
    drawn = torch.tensor([network.next_angles() for _ in range(200)])
    assert (drawn.amax(0) - drawn.amin(0)).min() > 40
    network(torch.randn(1, 1, 12, 10, 8)).sigmoid().mean().backward()
    assert network.filter.weight.grad.abs().min() > 0
    assert network.eval().next_angles() == (0, 45, 90, 135)


def test_mip2d_projects_a_scan_and_its_label_alike():
    label = torch.rand(12, 10, 8, generator=torch.Generator().manual_seed(0)) > 0.97
    made = Projectd(10)({"image": label[None].float() - 0.5, "label": label[None], "affine": None})
    stack = made["label"][0]
    assert stack.shape == (16, 8, 10)
    assert torch.equal(stack[2:14, :, 0], label.any(1))
    assert torch.equal(made["image"][0] > 0, stack)


def test_misspelt_names_get_the_nearest_one():
    with pytest.raises(InputError, match="did you mean lift"):
        build_network("lifts", {})
    with pytest.raises(InputError, match="did you mean rounds"):
        build_network("lift", {"round": 1})
