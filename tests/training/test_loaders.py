import itertools
import sys

import pytest
import torch
from monai.data import Dataset

from angiolift.phantoms import head_phantom
from angiolift.training.loaders import MixedLoader
from angiolift.training.phantoms import Phantoms


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
def test_workers_make_the_same_batches_of_phantoms(tmp_path):
    head_phantom(0, spacing=1.5).scan().to_filename(tmp_path / "head.nii")
    phantoms = Dataset(Phantoms(0, str(tmp_path / "head.nii"), batch_size=2), lambda item: item)
    found = []
    for workers in (0, 2):
        loader = MixedLoader([phantoms], [1], 2, 0, torch.device("cpu"), workers)
        loader.first_step = 3
        found.append([batch["image"] for batch in itertools.islice(loader, 3)])
    assert all(map(torch.equal, *found, strict=True))
    assert {len(batch) for batch in found[0]} == {2}
