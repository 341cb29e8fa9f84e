import pytest
import torch

from angiolift import InputError
from angiolift.pipeline.device import choose_device


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine where CUDA fails")
def test_a_gpu_that_is_listed_but_cannot_compute_gives_way_to_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device() == torch.device("cpu")
    assert "Using the CPU" in caplog.text
    with pytest.raises(InputError, match="device cuda is not available"):
        choose_device("cuda")
