import numpy as np
import pytest
import torch

from angiolift.networks.lift.volumes import Volumes
from angiolift.pipeline.joining import joined
from angiolift.pipeline.lumps import least_sureness

TREE, THIN = np.s_[:, 2:11, 2:11], np.s_[:, 15:17, 2:4]
LOOSE, FED = np.s_[10:30, 20:38, 5:15], np.s_[10:30, 11:29, 5:15]


def kept(lump, logit, ceiling):
    logits, image = np.full((60, 40, 20), -16, np.float32), np.zeros((60, 40, 20), np.float32)
    logits[TREE], logits[THIN], logits[lump] = 9, 2, logit
    image[TREE], image[THIN], image[lump] = np.linspace(1, 2, 60)[:, None, None], 0.5, 0.5
    volume = Volumes(torch.from_numpy(image.clip(max=ceiling))[None])
    least = least_sureness(np.flatnonzero(logits > 0), volume)
    mask = joined(np.arange(logits.size), logits.ravel(), logits.shape, least).reshape(logits.shape) > 0
    assert mask[TREE].all() and mask[THIN].all()
    return mask[lump].mean()


@pytest.mark.parametrize(("logit", "ceiling"), [(5, 0.5), (2.5, 9)])
def test_an_unsure_loose_lump_goes_and_sooner_in_a_clipped_scan(logit, ceiling):
    assert kept(LOOSE, logit, ceiling) == 0


@pytest.mark.parametrize(("lump", "logit", "ceiling"), [(LOOSE, 5, 9), (LOOSE, 8, 0.5), (FED, 2.5, 0.5)])
def test_a_dim_vessel_a_sure_one_and_a_sac_on_the_tree_stay(lump, logit, ceiling):
    assert kept(lump, logit, ceiling) == 1
