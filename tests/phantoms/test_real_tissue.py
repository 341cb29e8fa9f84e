import numpy as np
import pytest

from angiolift.io import read_scan
from angiolift.phantoms import head_phantom
from angiolift.phantoms.grid import Grid
from angiolift.phantoms.real_tissue import RealHead
from angiolift.phantoms.stream import PhantomStream


@pytest.fixture(scope="module")
def real():
    head = head_phantom(0, spacing=1.2)
    return RealHead(read_scan(head.scan()), head.label)


def test_the_brain_is_found_and_its_vessels_are_parted_from_it(real):
    grid = Grid.around((0, -12, 4), (80, 90, 50), 2)
    _, tissue, blood = real.piece(np.random.default_rng(0), grid, whole=True)
    brain = tissue.water[tissue.brain]
    assert 0.15 < tissue.brain.mean() < 0.7
    assert np.median(brain) == pytest.approx(1, abs=0.15)
    assert brain.max() < 1.6
    assert tissue.fat[tissue.scalp].any()
    assert blood.signal[blood.label].mean() > 0.5 > 20 * blood.signal[~blood.label].mean()


def test_a_stream_takes_some_of_its_tissue_from_the_scan(real):
    drawn, mixed = PhantomStream(1), PhantomStream(1, real)
    assert not np.array_equal(mixed.sample(0).image, drawn.sample(0).image)
    assert all(np.isfinite(mixed.sample(index).image).all() for index in range(4))
