"""What the paper sets its 2.5D U-Net against."""

from collections.abc import Sequence

from torch import Tensor, nn

from angiolift.chunks import in_chunks
from angiolift.networks.paper.unet import FEATURES, PaperUNet
from angiolift.networks.sizes import in_windows

_CHUNK_PIXELS = 1 << 16
_MOST_SLICES = 32


class SliceNet(nn.Module):
    """The 2D U-Net on each axial slice alone: `(B, 1, X, Y, Z)` volumes to logits of that shape."""

    def __init__(self, features: Sequence[int] = FEATURES, dropout: float = 0.2) -> None:
        super().__init__()
        self.unet = PaperUNet(2, 1, features, dropout)

    def forward(self, volumes: Tensor) -> Tensor:
        slices = volumes.movedim(-1, 1).flatten(0, 1)
        rows = _CHUNK_PIXELS // slices[0].numel()
        (logits,) = in_chunks(lambda part: (self.unet(part),), slices, rows=rows, most=_MOST_SLICES)
        return logits.unflatten(0, (len(volumes), -1)).movedim(1, -1)


class MipNet(SliceNet):
    """The 2D U-Net of section 2.2. It segments a stack of MIPs `(B, 1, width, Z, views)`, not a volume."""

    def __init__(self, features: Sequence[int] = FEATURES, views: int = 10, dropout: float = 0.2) -> None:
        super().__init__(features, dropout)
        self.views = views  # For the preprocessing, which makes the stack.


class VolumeNet(nn.Module):
    """The 3D U-Net of section 2.3: `(B, 1, X, Y, Z)` volumes to logits of that shape."""

    def __init__(self, features: Sequence[int] = (4, 8, 16), dropout: float = 0.5) -> None:
        super().__init__()
        self.unet = PaperUNet(3, 1, features, dropout)

    def forward(self, volumes: Tensor) -> Tensor:
        return self.unet(volumes) if self.training else in_windows(self.unet, volumes)
