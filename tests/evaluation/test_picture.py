import numpy as np

from angiolift.evaluation.picture import error_picture


def test_a_vessel_found_at_the_wrong_depth_is_no_hit():
    label, mask = np.zeros((2, 4, 3, 1), bool)
    label[0, 0], mask[0, 0] = True, True
    label[1, 0], mask[2, 0] = True, True
    label[3, 0], mask[3, 2] = True, True
    ((displaced, false, missed, hit),) = error_picture(np.ones(label.shape), label, mask, 1)
    assert [colour.argmax() for colour in (false, hit, missed)] == [0, 1, 2]
    assert displaced.argmin() == 1
