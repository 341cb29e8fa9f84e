"""The 2.5D U-Net, as section 3.1 of the paper gives it, and as its section 3.2 would extend it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from angiolift.networks.paper.unet import FEATURES, PaperUNet
from angiolift.projection import Geometry, even_angles, projector_for

_FILTER_TAPS = 9


class PaperNet(nn.Module):
    """MIPs, one shared 2D U-Net, linear backprojection, and a learnt filtration.

    Takes normalised RAS volumes `(B, C, X, Y, Z)` of any size, and returns `(B, 1, X, Y, Z)` logits.

    Args:
        in_channels: Channels of the volume.
        features: Channels at each level of the U-Net.
        views: Number of MIPs, evenly spread over 180° about the head-to-foot axis.
        dropout: Share of the deepest features that is dropped in training.
    """

    def __init__(
        self, in_channels: int = 1, features: Sequence[int] = FEATURES, views: int = 6, dropout: float = 0.2
    ) -> None:
        super().__init__()
        self.angles = even_angles(views)
        self.unet = PaperUNet(2, in_channels, features, dropout, bias=0.0)  # Or the ReLU would start shut.
        self.filter: nn.Module = nn.Identity()
        # In units of the number of views, so that Adam's small steps can move them within one run.
        self.backshift = nn.Parameter(torch.tensor(0.3))
        self.shift = nn.Parameter(torch.tensor(0.4))
        self.log_scale = nn.Parameter(torch.tensor(3.0))

    def next_angles(self) -> tuple[float, ...]:
        return self.angles

    def forward(self, volumes: Tensor) -> Tensor:
        angles = self.next_angles()
        projector = projector_for(Geometry(tuple(volumes.shape[2:]), angles=angles), volumes.device)
        mips = projector.mip(volumes).transpose(1, 2).flatten(0, 1)
        chances = self.filter(self.unet(mips).float().sigmoid())[:, 0].float()
        summed = projector.backproject(chances.unflatten(0, (-1, 1, len(angles))) / len(angles))
        shifted = functional.relu(summed - self.backshift)
        chances = torch.sigmoid((shifted - self.shift) * self.log_scale.exp())
        return torch.logit(_average_pool(chances), eps=1e-6)


class RandomNet(PaperNet):
    """`PaperNet` with new angles at each training step, and a learnt filter along each projection's rows.

    Each angle is drawn from its own share of the half turn. In eval mode they are even, so masks repeat.
    """

    def __init__(
        self, in_channels: int = 1, features: Sequence[int] = FEATURES, views: int = 6, dropout: float = 0.2
    ) -> None:
        super().__init__(in_channels, features, views, dropout)
        self.filter = nn.Conv2d(1, 1, (_FILTER_TAPS, 1), padding="same", bias=False)
        nn.init.dirac_(self.filter.weight)

    def next_angles(self) -> tuple[float, ...]:
        if not self.training:
            return self.angles
        turns = (torch.rand(len(self.angles)) - 0.5) * 180 / len(self.angles)
        return tuple((torch.tensor(self.angles) + turns).tolist())


def _average_pool(x: Tensor) -> Tensor:
    """A 2×2×2 mean with stride 1 that keeps the size, one axis at a time, which is faster."""
    x = functional.pad(x, (0, 1) * 3, mode="replicate")
    x = x[:, :, :-1] + x[:, :, 1:]
    x = x[:, :, :, :-1] + x[:, :, :, 1:]
    return (x[..., :-1] + x[..., 1:]) / 8
