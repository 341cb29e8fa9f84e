from contextlib import suppress

import monai.bundle
import pytest

from angiolift.files import BUNDLE_ROOT
from tests.bundle.examples import example
from tests.cohort.scans import in_ras, read_table, run_config, write_scan, write_set


@pytest.mark.parametrize("config", ["inference.yaml", "evaluate.yaml", "train.yaml"])
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"datset_dir": "x"}, "unknown override --datset_dir; did you mean --dataset_dir?"),
        ({"output_dir": 2024.1}, """--output_dir '"2024.10"'"""),
        ({"dataset_dir": ("a", "b")}, "not as a path"),
        ({"output_dir": "scan#1"}, "turns # into ::"),
        ({"dataset_dir": "nowhere"}, "nowhere: no such"),
    ],
)
def test_bad_overrides_are_refused_in_one_line_before_any_work(
    config, overrides, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as refusal:
        run_config(config, **overrides)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)
    assert not list(tmp_path.iterdir())


def test_a_misspelt_argument_of_a_component_is_refused():
    with pytest.raises(SystemExit, match="did you mean --inferer#info"):
        run_config("inference.yaml", **{"inferer#infos": 1})


@pytest.mark.parametrize("config", ["inference.yaml", "evaluate.yaml"])
def test_a_run_with_no_scans_does_not_pass_for_success(config):
    with pytest.raises(SystemExit, match="give --dataset_dir"):
        run_config(config)


def test_false_is_false(tmp_path):
    scans, mask = write_scan(tmp_path / "in" / "a.nii").parent, tmp_path / "a.nii.gz"
    mask.write_text("kept")
    for flag, message in (("false", "1 failed"), ("nope", "must be true or false")):
        with pytest.raises(SystemExit, match=message):
            run_config("inference.yaml", dataset_dir=scans, output_dir=tmp_path, overwrite=flag)
    assert mask.read_text() == "kept"
    run_config(
        "inference.yaml", dataset_dir=scans, output_dir=tmp_path, overwrite="true", probabilities="false"
    )
    assert list(tmp_path.glob("*.nii.gz")) == [mask]
    assert mask.stat().st_size > 100


def test_an_overlay_may_bring_its_own_ids_and_transforms(tmp_path):
    (tmp_path / "overlay.yaml").write_text(example("Overrides", "yaml"))
    scans = write_scan(tmp_path / "in" / "a.nii").parent
    run_config("inference.yaml", dataset_dir=scans, output_dir=tmp_path / "all")
    files = [str(BUNDLE_ROOT / "configs" / "inference.yaml"), str(tmp_path / "overlay.yaml")]
    monai.bundle.run(config_file=files, logging_file=False, dataset_dir=scans, output_dir=tmp_path / "one")
    assert 0 < in_ras(tmp_path / "one" / "a.nii.gz").sum() < in_ras(tmp_path / "all" / "a.nii.gz").sum()


@pytest.mark.parametrize(
    ("config", "table"), [("inference.yaml", "masks.csv"), ("evaluate.yaml", "metrics.csv")]
)
def test_masks_made_with_another_overlay_do_not_count_as_finished(tmp_path, config, table):
    scans = write_set(tmp_path / "set", 1) / ("images" if table == "masks.csv" else "")
    usual = (BUNDLE_ROOT / "configs" / config).read_text()
    largest = "{_target_: KeepLargestConnectedComponentd, keys: pred, connectivity: %d}"

    def run(text, overlay="threshold: null"):
        (tmp_path / config).write_text(text)
        (tmp_path / "overlay.yaml").write_text(overlay)
        files = [str(tmp_path / config), str(tmp_path / "overlay.yaml")]
        with suppress(SystemExit):
            monai.bundle.run(
                config_file=files, logging_file=False, dataset_dir=scans, output_dir=tmp_path / "out"
            )
        return read_table(tmp_path / "out" / table)[0]["status"]

    first, second = (f"+postprocessing#transforms: [{largest % reach}]" for reach in (1, 3))
    assert [run(usual, overlay) for overlay in (first, first, second)] == ["done", "skipped", "failed"]
    assert run(usual) == "failed"
    assert run(usual, "overwrite: true") == "done"
    edited = usual.replace("\ndataset:\n", f"    - {largest % 1}\ndataset:\n")
    assert [run(text) for text in (edited, usual)] == ["failed", "skipped"]
