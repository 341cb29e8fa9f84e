import numpy as np
import pytest
from scipy import ndimage

from angiolift.pipeline.joining import join_pieces


def pieces(mask):
    return ndimage.label(mask, np.ones((3, 3, 3)))


def broken_line(gap, logit):
    logits = np.full((40, 7, 7), -16, np.float32)
    logits[:, 2:5, 2:5] = -3
    logits[:, 3, 3] = 5
    logits[10 : 10 + gap] = logits[10 : 10 + gap].clip(max=logit)
    return logits


def test_a_doubtful_gap_is_bridged_by_its_likeliest_voxels_alone():
    logits = broken_line(gap=4, logit=-1)
    join_pieces(logits)
    np.testing.assert_array_equal(logits > 0, broken_line(gap=0, logit=0) > 0)


@pytest.mark.parametrize(("gap", "logit"), [(1, -8), (20, -1)])
def test_a_sure_or_a_long_gap_stays(gap, logit):
    logits = broken_line(gap, logit)
    join_pieces(logits)
    np.testing.assert_array_equal(logits, broken_line(gap, logit))


def test_an_unsure_speck_goes_and_a_short_sure_piece_stays():
    logits = np.full((9, 9, 9), -16, np.float32)
    logits[1, 1, 1:4], logits[6, 6, 1:6] = 0.5, 6
    join_pieces(logits)
    assert np.argwhere(logits > 0).tolist() == [[6, 6, z] for z in range(1, 6)]


def test_the_end_of_one_row_does_not_touch_the_start_of_the_next():
    logits = np.full((2, 2, 12), -16, np.float32)
    logits[0, 0, 8:], logits[0, 1, 0] = 9, 0.5
    join_pieces(logits)
    assert logits[0, 1, 0] < 0


@pytest.mark.parametrize("seed", range(8))
def test_no_piece_is_split_or_made_and_other_thresholds_see_no_links(seed):
    rng = np.random.default_rng(seed)
    before = (40 * ndimage.gaussian_filter(rng.normal(size=rng.integers(1, 30, 3)), 1) - 6).astype(np.float32)
    after = before.copy()
    join_pieces(after)
    old, new = pieces(before > 0), pieces(after > 0)
    assert all(len(np.unique(new[0][old[0] == number])) == 1 for number in range(1, old[1] + 1))
    assert set(np.unique(new[0][before > 0])) >= set(range(1, new[1] + 1))
    assert not ((after > 0.1) & (before <= 0.1)).any()
