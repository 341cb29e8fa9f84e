"""The 2.5D U-Net of Angermann and Haltmeier, as section 3.1 of their paper gives it."""

from collections.abc import Sequence

import torch
from monai.networks.nets import BasicUNet
from torch import Tensor, nn
from torch.nn import functional

from angiolift.projection import Geometry, projector_for


class PaperNet(nn.Module):
    """MIPs, one shared 2D U-Net, linear backprojection, and a learnt filtration.

    Takes normalised RAS volumes `(B, C, X, Y, Z)` of any size, and returns `(B, 1, X, Y, Z)` logits.

    Args:
        in_channels: Channels of the volume.
        features: Channels at the U-Net's five levels.
        views: Number of MIPs, evenly spread over 180° about the head-to-foot axis.
        dropout: Share of features dropped in training.
    """

    def __init__(
        self,
        in_channels: int = 1,
        features: Sequence[int] = (32, 64, 128, 256, 512),
        views: int = 6,
        dropout: float = 0.05,
    ) -> None:
        super().__init__()
        self.angles = tuple(180 * view / views for view in range(views))
        self.unet = BasicUNet(
            2, in_channels, 1, (*features, features[0]), act="relu", norm="batch", dropout=dropout
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # In units of the number of views, so that Adam's small steps can move them within one run.
        self.backshift = nn.Parameter(torch.tensor(0.3))
        self.shift = nn.Parameter(torch.tensor(0.4))
        self.log_scale = nn.Parameter(torch.tensor(3.0))

    def forward(self, volumes: Tensor) -> Tensor:
        projector = projector_for(Geometry(tuple(volumes.shape[2:]), angles=self.angles), volumes.device)
        mips = projector.mip(volumes).transpose(1, 2).flatten(0, 1)
        width, height = mips.shape[2:]
        # Four poolings must leave batch norm more than one pixel.
        padded = functional.pad(mips, (0, _margin(height), 0, _margin(width)), mode="replicate")
        chances = self.unet(padded)[:, 0, :width, :height].float().sigmoid()
        summed = projector.backproject(chances.unflatten(0, (-1, 1, len(self.angles))) / len(self.angles))
        shifted = functional.relu(summed - self.backshift)
        chances = torch.sigmoid((shifted - self.shift) * self.log_scale.exp())
        return torch.logit(_average_pool(chances), eps=1e-6)


def _margin(size: int) -> int:
    return max(32 - size, -size % 16)


def _average_pool(x: Tensor) -> Tensor:
    """A 2×2×2 mean with stride 1 that keeps the size, one axis at a time, which is faster."""
    x = functional.pad(x, (0, 1) * 3, mode="replicate")
    x = x[:, :, :-1] + x[:, :, 1:]
    x = x[:, :, :, :-1] + x[:, :, :, 1:]
    return (x[..., :-1] + x[..., 1:]) / 8
