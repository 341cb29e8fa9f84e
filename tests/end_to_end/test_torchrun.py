"""Two processes under torchrun, on gloo."""

import sys

import numpy as np
import torch

import angiolift
from angiolift.files import BUNDLE_ROOT
from angiolift.io import read_label
from angiolift.pipeline.model import load_model
from tests.cohort.scans import read_table, run_config, write_set
from tests.end_to_end.processes import LOOPBACK, QUICK_TRAINING, free_port, run


def torchrun(*arguments, cwd):
    start = ["--nproc_per_node=2", f"--master_addr={LOOPBACK}", f"--master_port={free_port()}"]
    variables = {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    return run(sys.executable, "-m", "torch.distributed.run", *start, *arguments, cwd=cwd, **variables)


def test_training_keeps_the_ranks_equal_and_counts_each_scan_once(tmp_path):
    write_set(tmp_path / "set" / "train", 2)
    write_set(tmp_path / "set" / "val", 3, first=2)
    (tmp_path / "keep.yaml").write_text(
        """
        initialize: $__import__('atexit').register(os.system, f'cat /proc/{os.getpid()}/task/*/comm >>left')
        finalize: $torch.save(@network_def.state_dict(), os.environ['RANK'] + '.pt')
        """
    )
    configs = [str(BUNDLE_ROOT / "configs" / "train.yaml"), "keep.yaml"]
    options = ["--dataset_dir", "set", "--output_dir", "run", "--init_from", "shipped", *QUICK_TRAINING]
    said = torchrun("-m", "monai.bundle", "run", "training", "--config_file", configs, *options, cwd=tmp_path)

    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    start = load_model().network.state_dict()
    assert not all(torch.equal(first[name], start[name]) for name in start)
    # A thread of gloo's that outlives Python can abort its process.
    left = (tmp_path / "left").read_text()
    assert left and "gloo" not in left
    # One rank spoke and wrote.
    assert said.count("Training lift") == len(list((tmp_path / "run" / "tensorboard").iterdir())) == 1
    epoch = read_table(tmp_path / "run" / "history.csv")[-1]
    assert float(epoch["val_scans"]) == 3
    run_config(
        "evaluate.yaml", dataset_dir=tmp_path / "set", output_dir=tmp_path / "e", model=tmp_path / "run"
    )
    alone = np.mean([float(row["dice"]) for row in read_table(tmp_path / "e" / "metrics.csv")])
    np.testing.assert_allclose(float(epoch["val_dice"]), alone, atol=2e-3)


def test_each_scan_of_a_cohort_is_segmented_once(tmp_path):
    scans = write_set(tmp_path / "set", 5) / "images"
    # The command, as `-m angiolift` would run it, but saying who writes what.
    (tmp_path / "watched.py").write_text("""
import os
from angiolift.cli import main
from angiolift.cohort.masks import MaskFolder

def write(self, job, *rest, write=MaskFolder.write):
    with open("written.txt", "a") as log:
        log.write(f"{job.name} {os.environ['RANK']}\\n")
    return write(self, job, *rest)

MaskFolder.write = write
main()
""")
    said = torchrun("watched.py", "segment", scans, "--output", scans / "masks", cwd=tmp_path)
    written = sorted(line.split() for line in (tmp_path / "written.txt").read_text().splitlines())
    assert [name for name, _ in written] == [f"s{index}" for index in range(5)]
    assert {rank for _, rank in written} == {"0", "1"}
    assert said.count("5 done, 0 skipped, 0 failed") == 1

    # The config shares the same way, and takes up where the command left off.
    for name in ("s0", "s1", "s3"):
        (scans / "masks" / f"{name}.nii.gz").unlink()
    options = ["--config_file", BUNDLE_ROOT / "configs" / "inference.yaml", "--dataset_dir", scans]
    said = torchrun(
        "-m", "monai.bundle", "run", "inference", *options, "--output_dir", scans / "masks", cwd=tmp_path
    )
    assert said.count("3 done, 2 skipped, 0 failed") == 1
    for row in read_table(scans / "masks" / "masks.csv"):
        mask = read_label(scans / "masks" / row["mask"])
        np.testing.assert_array_equal(mask.voxels, angiolift.segment(row["source"]).dataobj)
