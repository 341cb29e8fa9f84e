import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from angiolift import InputError
from angiolift.pipeline.description import format_1_steps
from angiolift.pipeline.grid import NetworkGrid
from angiolift.pipeline.resampling import shape_within

RANGE = [[0.5] * 3, [1.0] * 3]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.permutations([0, 1, 2]), st.tuples(*[st.sampled_from([-1, 1])] * 3))
def test_every_axis_order_goes_to_ras_and_back(order, signs):
    affine = np.eye(4)
    affine[:3, :3] = np.eye(3)[:, order] * signs
    stored = np.arange(24.0).reshape(2, 3, 4)
    grid = NetworkGrid(stored.shape, affine)
    ras = grid.axes.orient(stored)
    first, last = (affine[:3, :3] @ np.argwhere(stored == value)[0] for value in (ras.flat[0], ras.flat[-1]))
    assert np.array_equal(last - first + 1, ras.shape)
    assert np.array_equal(grid.axes.restore(ras), stored)
    assert np.array_equal(grid.to_scan_axes(torch.from_numpy(ras.copy())), stored)


def test_only_axes_outside_the_range_are_resampled():
    assert shape_within((40, 30, 10), np.array([0.25, 0.7, 3]), RANGE) == (20, 30, 30)
    assert shape_within((40, 30, 10), np.array([0.49, 1.02, 1]), RANGE) == (40, 30, 10)


@pytest.mark.parametrize("spacing", [(0.2, 0.7, 2.5), (2.2, 0.3, 0.3)])
def test_resampling_there_and_back_moves_nothing(spacing):
    volume = np.random.default_rng(0).uniform(99, 101, (41, 37, 30)).astype(np.float32)
    volume[:2] = 0
    volume[10:20, 20:30, 5:15] = 400
    grid = NetworkGrid(volume.shape, np.diag([*spacing, 1]), RANGE, format_1_steps())
    prepared = grid.prepare(volume)
    mask = grid.to_scan_spacing(10 * (prepared - 1)) > 0
    assert mask.shape == volume.shape != prepared.shape
    assert mask.nonzero().float().mean(0).tolist() == pytest.approx([14.5, 24.5, 9.5], abs=0.55)


def test_a_spacing_in_the_wrong_unit_is_refused():
    with pytest.raises(InputError, match="check the spacing and unit"):
        shape_within((40, 30, 10), np.array([500.0] * 3), RANGE)
