"""The small 2D U-Net that reads projections."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1)
    nn.init.kaiming_normal_(convolution.weight, a=0.5)
    return nn.Sequential(convolution, nn.ReLU(inplace=True))


class PlanarUNet(nn.Module):
    """One convolution down and one up for each level, with added skips.

    It has no normalisation layer, so a pixel's features never depend on the rest of the batch.
    """

    def __init__(self, in_channels: int, features: Sequence[int], stride: int = 1) -> None:
        super().__init__()
        self.first = _convolution(in_channels, features[0], stride)
        self.down = nn.ModuleList(_convolution(fine, coarse, 2) for fine, coarse in pairwise(features))
        self.bottom = _convolution(features[-1], features[-1])
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(features))
        self.up = nn.ModuleList(_convolution(fine, fine) for fine in features[:-1])

    def forward(self, images: Tensor, context: Tensor | None = None) -> Tensor:
        """Features for each `stride` × `stride` pixels. `context` is added at the second level."""
        skips = [self.first(images)]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = self.bottom(skips.pop())
        for level in reversed(range(len(skips))):
            if level == 0 and context is not None:
                x = x + context
            x = functional.interpolate(self.narrow[level](x), size=skips[level].shape[2:])
            x = self.up[level](x.add_(skips[level]))
        return x
