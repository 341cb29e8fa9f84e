"""Installed as users install it, and run far from the source."""

import sys
import zipfile

import pytest

from angiolift.files import BUNDLE_ROOT
from angiolift.pipeline.model import load_model
from tests.cohort.scans import dice, in_ras, phantom, write_set
from tests.end_to_end.processes import QUICK_TRAINING, python_without_angiolift, run


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_commands_work_from_any_folder(source, tmp_path):
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", BUNDLE_ROOT, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    elif (BUNDLE_ROOT / ".git").exists():
        package = f"git+{BUNDLE_ROOT.as_uri()}"
    else:
        pytest.skip("needs a git clone")
    python = python_without_angiolift(tmp_path / "environment")
    run(sys.executable, "-m", "pip", "--python", python, "install", package, cwd=tmp_path)
    angiolift, work = python.with_name("angiolift"), write_set(tmp_path / "elsewhere" / "set", 1).parent

    run(angiolift, "demo", cwd=work)
    assert list(work.rglob("*.html"))
    run(angiolift, "train", "set", "--output", "run", "--init_from", "shipped", *QUICK_TRAINING, cwd=work)
    assert load_model(work / "run").digest != load_model().digest
    run(angiolift, "segment", "set/images/s0.nii.gz", "--output", "mask.nii.gz", cwd=work)
    assert dice(in_ras(work / "mask.nii.gz"), phantom().label) > 0.7
    run(angiolift, "pack", "--output", "bundle.zip", cwd=work)
    packed = set(zipfile.ZipFile(work / "bundle.zip").namelist())
    assert {"angiolift/LICENSE", "angiolift/scripts/angiolift/label/requirements.txt"} <= packed
    assert not [name for name in packed if "bundle_data" in name]
