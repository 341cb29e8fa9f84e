"""The network that a run trains, and its copies in the processes that torchrun starts."""

import atexit
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from angiolift.errors import InputError
from angiolift.networks import build_network
from angiolift.pipeline.device import choose_device
from angiolift.pipeline.model import load_model
from angiolift.ranks import own_device
from angiolift.training.plan import Plan


def new_network(plan: Plan) -> nn.Module:
    """A network with seeded random weights, or those of `init_from`."""
    settings = plan.settings
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        try:
            network = build_network(settings.architecture, settings.network_settings)
            if settings.init_from is not None and not plan.has_checkpoint:
                network.load_state_dict(load_model(settings.init_from).network.state_dict())
        except (RuntimeError, TypeError, IndexError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(
                f"--network_settings do not fit the architecture or --init_from: {cause}"
            ) from None
    return network


def join_processes(device: torch.device | str | None) -> torch.device:
    """This process's device. Under torchrun it also joins the others: by NCCL on GPUs, else by gloo."""
    chosen = choose_device(own_device(None if device is None else str(device)))
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized():
        if chosen.type == "cuda":
            torch.cuda.set_device(chosen)
        dist.init_process_group("cpu:gloo,cuda:nccl" if chosen.type == "cuda" else "gloo")
        atexit.register(dist.destroy_process_group)
    return chosen


def replicate(network: nn.Module, device: torch.device) -> nn.Module:
    """The network on its device, with gradients averaged over the processes if there are several."""
    network.to(device)
    if not dist.is_initialized():
        return network
    # A step of `lift` may leave out its context.
    return DistributedDataParallel(network, find_unused_parameters=True)


def highest_of_all(*values: float) -> list[float]:
    """Each value's maximum over the processes."""
    highest = torch.tensor(values, dtype=torch.float64)
    if dist.is_initialized():
        dist.all_reduce(highest, dist.ReduceOp.MAX)
    return highest.tolist()
