"""The network that a run trains, and its copies in the processes that torchrun starts."""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from angiolift.errors import InputError
from angiolift.networks import build_network
from angiolift.pipeline.device import choose_device
from angiolift.pipeline.model import described
from angiolift.ranks import wait_for_all, world_size
from angiolift.training.phantoms import PHANTOM_SPACING_MM
from angiolift.training.plan import Plan

_MISFITS = (RuntimeError, TypeError, IndexError, ValueError, AssertionError)


def new_network(plan: Plan) -> nn.Module:
    """The network that the settings describe, with seeded random weights, or those of `init_from`."""
    settings = plan.settings
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        try:
            network = build_network(settings.architecture, settings.network_settings)
            if plan.parent:
                network.load_state_dict(plan.parent.network.state_dict())
        except _MISFITS as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"--network_settings do not fit the architecture or --init_from: {cause}"
            ) from None
    if settings.window:
        _check_window(network, settings.architecture, settings.window)
    # `monai.bundle.load` fills this network with the bundle's weights.
    return described(
        network, plan.parent.info if plan.parent else plan.describe(PHANTOM_SPACING_MM, True, ["MR"])
    )


def join_processes(device: torch.device | str | None) -> torch.device:
    """This process's device. Under torchrun it also joins the others: by NCCL on GPUs, else by gloo."""
    chosen = choose_device(device)
    if world_size() > 1 and not dist.is_initialized():
        if chosen.type == "cuda":
            torch.cuda.set_device(chosen)
        dist.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
    wait_for_all()
    return chosen


def replicate(network: nn.Module, plan: Plan, device: torch.device) -> nn.Module:
    """The network on its device, with gradients averaged over the processes if there are several."""
    if not hasattr(network, "model_info"):  # An overlay's has no seed, and its model must rebuild it.
        network.load_state_dict(new_network(plan).state_dict())
    network.to(device)
    if not dist.is_initialized():
        return network
    # A step of `lift` may leave out its context.
    return DistributedDataParallel(network, find_unused_parameters=True)


@torch.no_grad()
def _check_window(network: nn.Module, name: str, window: list[int]) -> None:
    patch = torch.zeros(1, 1, *window)
    try:
        shape = tuple(network.eval()(patch).shape)
    except (*_MISFITS, AttributeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{name} cannot take a patch {tuple(patch.shape)}; check in_channels and --patch_size: {cause}"
        ) from None
    if shape != patch.shape:
        raise InputError(f"{name} must give one logit for each voxel, with out_channels: 1, not {shape}")
    network.train()
