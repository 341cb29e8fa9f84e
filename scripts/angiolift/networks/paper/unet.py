"""The U-Net of the paper's section 2.2, in two or three dimensions."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from monai.networks.nets.basic_unet import Down, TwoConv, UpCat
from torch import Tensor, nn

from angiolift.networks.sizes import padded

FEATURES = (32, 64, 128, 256, 512)


class PaperUNet(nn.Module):
    """Two convolutions with batch norm and ReLU at each level, max pooling down, transposed convolutions up.

    These are the blocks of MONAI's `BasicUNet`, which is fixed at five levels. Dropout comes at the end of
    the contracting part. It takes images of any size, and returns one logit for each pixel.
    """

    def __init__(
        self, spatial_dims: int, in_channels: int, features: Sequence[int], dropout: float, bias: float = -4.0
    ) -> None:
        super().__init__()
        layers = (("relu", {"inplace": True}), "batch", False)
        self.first = TwoConv(spatial_dims, in_channels, features[0], *layers)
        steps = list(pairwise(features))
        self.down = nn.ModuleList(Down(spatial_dims, fine, coarse, *layers) for fine, coarse in steps)
        self.dropout = nn.Dropout(dropout)
        self.up = nn.ModuleList(
            UpCat(spatial_dims, coarse, fine, fine, *layers, is_pad=False) for fine, coarse in steps
        )
        self.logit = (nn.Conv2d if spatial_dims == 2 else nn.Conv3d)(features[0], 1, 1)
        self.logit.bias = nn.Parameter(torch.tensor([bias]))  # Vessels are rare.
        self.to(memory_format=torch.channels_last if spatial_dims == 2 else torch.channels_last_3d)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        return padded(self._logits, images, len(self.down) + 1)

    def _logits(self, images: Tensor) -> Tensor:
        skips = [self.first(images)]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = self.dropout(skips.pop())
        for up in reversed(self.up):
            x = up(x, skips.pop())
        return self.logit(x)
