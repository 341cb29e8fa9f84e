"""The 3D reference: MONAI's DynUNet, for volumes of any size."""

from collections.abc import Sequence
from functools import partial

import torch
from monai.networks.nets import DynUNet
from torch import Tensor, nn

from angiolift.networks.sizes import in_windows, padded


class ReferenceUNet(nn.Module):
    """Takes normalised volumes `(B, 1, X, Y, Z)`, and returns logits of that shape."""

    def __init__(self, features: Sequence[int] = (16, 32, 64, 128)) -> None:
        super().__init__()
        self.levels = len(features)
        halvings = [2] * (self.levels - 1)
        self.unet = DynUNet(3, 1, 1, [3] * self.levels, [1, *halvings], halvings, features, norm_name="batch")
        self.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        nn.init.constant_(self.unet.output_block.conv.conv.bias, -4.0)  # Vessels are rare.

    def forward(self, volumes: Tensor) -> Tensor:
        network = partial(padded, self.unet, levels=self.levels)
        return network(volumes) if self.training else in_windows(network, volumes)
