"""CUDA against the CPU."""

import pytest
import torch
from nibabel import Nifti1Image

import angiolift
from angiolift.networks import ARCHITECTURES
from angiolift.phantoms import head_phantom
from angiolift.pipeline.model import load_model
from angiolift.projection import Geometry, Projector
from tests.cohort.scans import command, dice, read_table, write_set

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_the_operators_agree():
    volume, geometry = torch.rand(2, 30, 25, 9), Geometry((30, 25, 9), (0.5, 0.7, 1))
    cpu, cuda = (Projector(geometry, slab_mm=5, device=device) for device in ("cpu", "cuda"))
    for ours, theirs in zip(cuda.mip_with_depth(volume.cuda()), cpu.mip_with_depth(volume), strict=True):
        assert torch.allclose(ours.cpu(), theirs, equal_nan=True)
    images = cpu.mip(volume)
    assert torch.allclose(cuda.backproject(images.cuda()).cpu(), cpu.backproject(images), atol=1e-5)


@pytest.mark.parametrize("spacing", [0.6, 1.8])
def test_the_masks_agree(spacing):
    made = head_phantom(0, spacing=spacing, shape=(96, 91, 64))
    scan = Nifti1Image(made.image.astype("uint16"), made.affine).as_reoriented([[2, 1], [1, -1], [0, 1]])
    assert dice(*(angiolift.segment(scan, device=device).get_fdata() for device in ("cpu", "cuda"))) > 0.99


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_training_lowers_the_loss_and_its_run_opens_on_a_cpu(tmp_path, architecture):
    budget = ["--max_epochs", 3, "--steps_per_epoch", 30, "--architecture", architecture]
    command(
        "train", write_set(tmp_path / "set", 2), "--output", tmp_path / "run", "--device", "cuda", *budget
    )
    losses = [float(row["train_loss"]) for row in read_table(tmp_path / "run" / "history.csv")]
    assert losses[-1] < losses[0]
    assert next(load_model(tmp_path / "run").network.parameters()).is_cpu
