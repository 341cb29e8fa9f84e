import numpy as np
import pytest
from scipy import ndimage

from angiolift.phantoms.grid import Grid
from angiolift.phantoms.vessels import Vessel, draw


@pytest.mark.parametrize("spacing", [0.4, (0.5, 0.5, 1.0)])
@pytest.mark.parametrize("radius", [1.5, 6])
def test_a_tube_has_its_volume_and_signal(spacing, radius):
    grid = Grid.around((0.1, 0.2, 0), 40, spacing)
    blood = draw([Vessel.through([(-30, -2, -3), (30, 2, 3)], radius, 4, 0.2)], grid)
    volume = np.pi * radius**2 * grid.extent[0] / grid.spacing.prod()
    assert blood.cover.sum() == pytest.approx(volume, rel=0.05)
    assert blood.label.sum() == pytest.approx(volume, rel=0.1)
    assert blood.over(np.ones(grid.shape)).max() == pytest.approx(4)


def test_a_vessel_thinner_than_a_voxel_is_dim_and_unbroken():
    grid = Grid.around((0, 0, 0), 30, 1.5)
    blood = draw([Vessel.through([(-20, -15, -9), (0, 4, 0), (20, 9, 17)], 0.3, 4, 0.5)], grid)
    assert ndimage.label(blood.label, np.ones((3, 3, 3)))[1] == 1
    assert 1.1 < blood.over(np.ones(grid.shape)).max() < 1.5
