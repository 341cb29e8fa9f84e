"""What the paper sets its 2.5D U-Net against."""

from collections.abc import Sequence

from torch import Tensor, nn

from angiolift.chunks import in_chunks
from angiolift.networks.paper.unet import FEATURES, PaperUNet
from angiolift.networks.sizes import in_windows
from angiolift.projection import Geometry, even_angles, projector_for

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
    """The 2D U-Net of section 2.2. It segments the stack of MIPs that `project` makes, not a volume."""

    def __init__(self, features: Sequence[int] = FEATURES, views: int = 10, dropout: float = 0.2) -> None:
        super().__init__(features, dropout)
        self.angles = even_angles(views)

    def project(self, volume: Tensor) -> Tensor:
        """The MIPs `(width, Z, views)` of a RAS scan or label `(X, Y, Z)`, in its own type."""
        projector = projector_for(Geometry(tuple(volume.shape), angles=self.angles), volume.device)
        return projector.mip(volume.float()).movedim(0, -1).contiguous().to(volume.dtype)


class VolumeNet(nn.Module):
    """The 3D U-Net of section 2.3: `(B, 1, X, Y, Z)` volumes to logits of that shape."""

    def __init__(self, features: Sequence[int] = (4, 8, 16), dropout: float = 0.5) -> None:
        super().__init__()
        self.unet = PaperUNet(3, 1, features, dropout)

    def forward(self, volumes: Tensor) -> Tensor:
        return self.unet(volumes) if self.training else in_windows(self.unet, volumes)
