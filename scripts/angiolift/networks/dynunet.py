"""The 3D reference: MONAI's DynUNet, for volumes of any size."""

from collections.abc import Sequence

import torch
from monai.inferers import sliding_window_inference
from monai.networks.nets import DynUNet
from torch import Tensor, nn
from torch.nn import functional

_WINDOW = 256  # Larger volumes go through in windows, or they would need tens of gigabytes.


class ReferenceUNet(nn.Module):
    """Takes normalised volumes `(B, 1, X, Y, Z)`, and returns logits of that shape."""

    def __init__(self, features: Sequence[int] = (16, 32, 64, 128)) -> None:
        super().__init__()
        halvings = len(features) - 1
        self.multiple = 2**halvings
        self.unet = DynUNet(
            3, 1, 1, [3] * len(features), [1] + [2] * halvings, [2] * halvings, features, norm_name="batch"
        ).to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
        nn.init.constant_(self.unet.output_block.conv.conv.bias, -4.0)  # Vessels are rare.

    def forward(self, volumes: Tensor) -> Tensor:
        size_x, size_y, size_z = volumes.shape[2:]
        margins = [side for size in (size_z, size_y, size_x) for side in (0, -size % self.multiple)]
        padded = functional.pad(volumes, margins, mode="replicate")
        window = [min(size, _WINDOW) for size in padded.shape[2:]]
        if self.training or window == list(padded.shape[2:]):
            logits = self.unet(padded)
        else:
            logits = sliding_window_inference(padded, window, 1, self.unet, overlap=0.125, mode="gaussian")
        return logits[:, :, :size_x, :size_y, :size_z]
