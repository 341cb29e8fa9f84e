import nibabel as nib
import numpy as np
import pytest
from PIL import Image

from angiolift import phantoms
from angiolift.cli import main


def test_ends_on_a_page_in_a_new_folder(tmp_path, monkeypatch, capsys):
    phantom = phantoms.head_phantom(0, spacing=0.8, shape=(96, 96, 80))
    monkeypatch.setattr(phantoms, "head_phantom", lambda seed: phantom)  # a whole head takes longer
    monkeypatch.chdir(tmp_path)
    (tmp_path / "angiolift-demo").mkdir()
    main(["demo"])
    folder = tmp_path / "angiolift-demo-2"
    assert not any((tmp_path / "angiolift-demo").iterdir())
    assert capsys.readouterr().out.endswith(f"{folder / 'report.html'}\n")
    assert "candidate finding" in (folder / "report.html").read_text(encoding="utf-8")
    assert np.array_equal(nib.load(folder / "scan.nii.gz").dataobj, phantom.image)
    mask = np.asarray(nib.load(folder / "mask.nii.gz").dataobj)
    assert 2 * mask[phantom.label].sum() / (mask.sum() + phantom.label.sum()) > 0.6
    assert np.asarray(Image.open(folder / "picture.png")).std() > 10


def test_refuses_a_folder_in_use(tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(SystemExit, match="already exists"):
        main(["demo", "--output", str(tmp_path)])
