"""Six MIPs and their backprojection, by table and by rotating the volume.

python -m scripts.benchmarks.projection
"""

import torch

from angiolift.projection import Geometry, Projector
from angiolift.projection.reference import rotated_backprojection, rotated_mip
from scripts.benchmarks.timing import seconds


def compare(shape: tuple[int, int, int]) -> None:
    geometry, volume = Geometry(shape), torch.rand(shape)
    projector = Projector(geometry)
    reference = seconds(lambda: rotated_backprojection(rotated_mip(volume, geometry), geometry), 3)
    table = seconds(lambda: projector.backproject(projector.mip(volume)), 21)
    building = seconds(lambda: Projector(geometry))
    print(
        f"{'×'.join(map(str, shape))}: rotating {reference:.2f} s, table {table * 1000:.1f} ms, "
        f"{reference / table:.0f} times faster; building the table, once, {building * 1000:.1f} ms"
    )


if __name__ == "__main__":
    # The paper's volume, turned about its longest side but one, and about its shortest.
    compare((96, 288, 224))
    compare((288, 224, 96))
