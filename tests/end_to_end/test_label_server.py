"""The real MONAI Label server, started by the documented command, and spoken to as 3D Slicer does."""

import email
import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import requests
import torch

import angiolift
from angiolift.bundle.training import fine_tuning_rate, train
from angiolift.io import read_label
from angiolift.label.uncertainty import uncertainty
from angiolift.pipeline.model import describe_model, load_model, save_model
from angiolift.pipeline.segmenter import Segmenter
from tests.cohort.scans import command, dice, in_ras, other_model, phantom, stored, write_scan, write_set
from tests.end_to_end.processes import LOOPBACK, free_port, run
from tests.io.builders import dicom_slices, write_dicom, write_itk, write_nifti
from tests.released.test_models import RELEASED

ORDERS = ("RAS", "LPS", "SLA")
STOCK_NEEDS = ("expiring-dict", "shapely", "sortedcontainers")


class Server:
    def __init__(self, folder):
        self.studies, self.workspace, self.log = folder / "studies", folder / "workspace", folder / "log.txt"
        self.port = free_port()
        self.session = requests.Session()
        self.session.trust_env = False  # No proxy.

    def ask(self, method, path, **options):
        return self.session.request(method, f"http://{LOOPBACK}:{self.port}{path}", timeout=300, **options)

    def json(self, method, path, **options):
        answer = self.ask(method, path, **options)
        assert answer.ok, answer.text + self.log.read_text()[-3000:]
        return answer.json()

    def infer(self, image, model="angiolift", **params):
        params = {"result_extension": ".nrrd", "result_dtype": "uint8", "result_compress": False, **params}
        return self.ask(
            "POST", f"/infer/{model}", params={"image": image}, data={"params": json.dumps(params)}
        )

    def upload(self, image, scan):
        return self.ask(
            "PUT", "/datastore/", params={"image": image}, files={"file": (scan.name, scan.read_bytes())}
        )

    def submit(self, image, label, **params):
        sent = {"files": {"label": (label.name, label.read_bytes())}, "data": {"params": json.dumps(params)}}
        return self.ask("PUT", "/datastore/label", params={"image": image}, **sent)

    def label(self, image, tag="final"):
        return self.ask("GET", "/datastore/label", params={"label": image, "tag": tag}).content

    def train(self, **params):
        offered = self.json("GET", "/info/")["trainers"]["angiolift"]["config"]
        request = {name: value[0] if isinstance(value, list) else value for name, value in offered.items()}
        self.json("POST", "/train/angiolift", json=request | {"run_id": ""} | params)
        deadline = time.monotonic() + 600
        while (task := self.json("GET", "/train/"))["status"] in ("SUBMITTED", "RUNNING"):
            assert time.monotonic() < deadline
            time.sleep(0.5)
        assert task["status"] == "DONE", "\n".join(task["details"])
        return max((self.workspace / "runs").iterdir(), key=lambda run: run.stat().st_mtime)

    def segment(self, image, folder, **params):
        answer = self.infer(image, **params)
        assert answer.ok, answer.text + self.log.read_text()[-3000:]
        head = f"Content-Type: {answer.headers['content-type']}\r\n\r\n".encode()
        said, sent = email.message_from_bytes(head + answer.content).get_payload()
        (folder / sent.get_filename()).write_bytes(sent.get_payload(decode=True))
        return read_label(folder / sent.get_filename()), json.loads(said.get_payload())


def as_the_release_left_them(studies, workspace):
    """With one submitted label, and one run."""
    shutil.copytree(RELEASED / "label", studies.parent, dirs_exist_ok=True)
    shutil.copytree(RELEASED / "bundle", workspace / "bundle")
    shutil.copytree(RELEASED / "run", workspace / "runs" / "released")
    shutil.copy(RELEASED / "scan.nii.gz", studies / "1: old.nii.gz")
    (studies / "labels" / "final").mkdir(parents=True)
    shutil.copy(RELEASED / "label.nii.gz", studies / "labels" / "final" / "1: old.nii.gz")
    (workspace / "bundle" / "scripts" / "angiolift").mkdir(parents=True)
    (workspace / "bundle" / "scripts" / "angiolift" / "gone_since.py").touch()
    (workspace / "environment" / "bin").mkdir(parents=True)  # Made by an older Python.
    (workspace / "environment" / "pyvenv.cfg").write_text("version = 3.11.7")
    (workspace / "environment" / "bin" / "python").symlink_to(shutil.which("false"))


@pytest.fixture(scope="module")
def running_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("label"))
    as_the_release_left_them(server.studies, server.workspace)
    (server.studies.parent / "SLA").mkdir()  # In its working folder, and named like a scan.
    for axes in ORDERS:
        write_scan(server.studies / f"{axes}.nii.gz", axes=axes)
    noise = np.random.default_rng(0).normal(0, phantom().image.std(), phantom().image.shape)
    write_itk(server.studies / "noisy.nrrd", np.float32(phantom().image + noise), phantom().affine)
    write_nifti(server.studies / "flat.nii", np.ones((9, 9, 9), np.int16))
    write_nifti(server.studies / "older" / "a.nii")
    start = ["label", server.studies, "--workspace", server.workspace, "--port", str(server.port)]
    with server.log.open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "angiolift", *start], stdout=log, stderr=log, cwd=server.studies.parent
        )
    try:
        deadline = time.monotonic() + 600
        while "Uvicorn running" not in server.log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, server.log.read_text()[-3000:]
            time.sleep(0.3)
        yield server
    finally:
        process.terminate()
        process.wait(60)


@pytest.fixture
def server(running_server):
    """The scans, labels and runs that a test adds go again."""

    def contents():
        return {*running_server.studies.rglob("*"), *running_server.workspace.glob("runs/*")}

    before = contents()
    yield running_server
    for path in sorted(contents() - before, reverse=True):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def assert_same_mask(mask, expected):
    expected = read_label(expected)
    np.testing.assert_array_equal(read_label(mask, expected).voxels, expected.voxels)


def cause(answer):
    assert answer.status_code == 422
    return answer.json()["detail"]


def as_slicer_saves(path, voxels):
    return write_itk(path, np.uint8(voxels), phantom().affine)


def test_a_workspace_of_the_release_opens_whole(server, tmp_path):
    (entry,) = (
        each for each in server.json("GET", "/datastore/?output=all")["objects"].values() if each["labels"]
    )
    assert entry["labels"]["final"]["info"]["label_info"] == [{"name": "vessel", "idx": 1}]
    assert server.label("1: old") == (RELEASED / "label.nii.gz").read_bytes()
    mask, said = server.segment("1: old", tmp_path, force=True)
    assert said["model"] == "released"
    assert np.count_nonzero(mask.voxels != np.load(RELEASED / "masks.npz")["run_plain"]) <= 2
    assert not list(server.workspace.glob("bundle/**/gone_since.py"))


def test_it_lists_the_model_to_this_computer_alone(server):
    info = server.json("GET", "/info/")
    assert info["models"]["angiolift"]["labels"] == {"vessel": 1}
    assert "least_certain" in info["strategies"]
    assert f"Uvicorn running on http://{LOOPBACK}:" in server.log.read_text()
    assert "Not offered: 1 scans, such as older/a.nii" in server.log.read_text()
    for from_a_web_page in ({"Origin": f"http://{LOOPBACK}:1"}, {"Host": "another-name"}):
        assert server.ask("GET", "/info/", headers=from_a_web_page).status_code == 403


@pytest.mark.parametrize("axes", ORDERS)
@pytest.mark.parametrize("extension", [".nrrd", ".nii.gz"])
def test_its_mask_is_the_commands(server, tmp_path, axes, extension):
    command("segment", server.studies / f"{axes}.nii.gz", "--output", tmp_path / "expected.nii")
    mask, _ = server.segment(axes, tmp_path, result_extension=extension, model_filename="shipped")
    assert_same_mask(mask, tmp_path / "expected.nii")
    assert dice(in_ras(tmp_path / "expected.nii"), phantom().label) > 0.7


def test_dicom_is_read_with_the_servers_older_pydicom(server, tmp_path):
    study = write_dicom(tmp_path / "study", dicom_slices(stored(), phantom().affine))
    mask, _ = server.segment(str(study), tmp_path, model_filename="shipped")
    assert_same_mask(mask, angiolift.segment(study))


def test_a_refusal_gives_its_cause(server):
    assert "flat.nii" in cause(server.infer("flat"))
    assert "no scan named older" in cause(server.infer("older"))
    assert "did you mean arteries" in cause(server.infer("RAS", model="artery"))
    assert "threshold must be" in cause(server.infer("RAS", threshold=""))


def test_an_upload_replaces_no_scan_and_its_label_goes_to_no_other(server, tmp_path):
    first, second = (write_itk(tmp_path / f"{n}.nrrd", phantom(n).image, phantom().affine) for n in (0, 1))
    labels = [as_slicer_saves(tmp_path / f"label{n}.nrrd", phantom(n).label) for n in (0, 1)]
    assert server.upload("5: TOF", first).ok and server.submit("5: TOF", labels[0]).ok
    assert "another scan of this name" in cause(server.upload("5: TOF", second))
    assert server.upload("5: TOF b", second).ok
    # Slicer submits under the old name even after the volume is renamed.
    assert "whose name was taken" in cause(server.submit("5: TOF", labels[1]))
    assert server.submit("5: TOF b", labels[1]).ok and server.submit("5: TOF", labels[0]).ok
    assert server.upload("5: TOF", write_scan(tmp_path / "again.nii.gz", axes="LPS")).ok
    assert [server.label(name) for name in ("5: TOF", "5: TOF b")] == [each.read_bytes() for each in labels]
    assert [path.read_bytes() for path in server.studies.glob("5: TOF.*")] == [first.read_bytes()]

    (server.studies / "5: TOF.nrrd").unlink()
    assert server.upload("5: TOF", second).ok
    assert b"NOT Found" in server.label("5: TOF")
    assert server.label("5: TOF", "final-replaced-1") == labels[0].read_bytes()


def test_nothing_outside_the_folder_is_written_or_removed(server, tmp_path):
    originals = write_scan(tmp_path / "a.nii.gz"), write_scan(tmp_path / "b.nii.gz", label=True)
    before = [path.read_bytes() for path in originals]
    (server.studies / "linked.nii.gz").symlink_to(originals[0])
    (server.studies / "labels/final/linked.nii.gz").symlink_to(originals[1])
    (server.studies / "dangling.nii.gz").symlink_to(tmp_path / "unmounted.nii.gz")
    other = write_scan(tmp_path / "other.nii.gz", 1)
    for name in ("linked", "dangling"):
        assert "another scan of this name" in cause(server.upload(name, other))
    assert "cannot be a file's name" in cause(server.upload("TOF w/ MT", other))
    assert server.submit("linked", write_scan(tmp_path / "new.nii.gz", axes="LPS", label=True)).ok
    assert server.ask("DELETE", "/datastore/image", params={"id": "linked"}).ok
    assert [path.read_bytes() for path in originals] == before
    assert not (tmp_path / "unmounted.nii.gz").exists() and not (server.studies / "linked.nii.gz").exists()


def test_a_label_is_checked_before_it_is_saved_and_the_last_one_is_kept(server, tmp_path):
    good = as_slicer_saves(tmp_path / "good.seg.nrrd", phantom().label)
    assert server.submit("RAS", good).ok
    for bad, why in (
        (write_itk(tmp_path / "a.nrrd", np.uint8(phantom().label)), "the label for RAS: on another grid"),
        (write_scan(tmp_path / "b.nii"), "not a mask"),
        (as_slicer_saves(tmp_path / "c.nrrd", 0 * phantom().label), "is empty"),
    ):
        assert why in cause(server.submit("RAS", bad))
        assert server.label("RAS") == good.read_bytes()
    better = write_scan(tmp_path / "better.nii.gz", axes="SLA", label=True)
    assert server.submit("RAS", better).ok
    assert (server.label("RAS"), server.label("RAS", "final-replaced-1")) == (
        better.read_bytes(),
        good.read_bytes(),
    )
    assert [path.name for path in server.studies.glob("labels/final/RAS.*")] == ["RAS.nii.gz"]


def test_a_training_that_would_fail_says_why_at_once(server):
    assert "max_epochs must be" in cause(server.ask("POST", "/train/angiolift", json={"max_epochs": 0}))
    write_itk(server.studies / "labels/final/RAS.nrrd", np.uint8(phantom().label))
    assert "RAS.nrrd: on another grid" in cause(server.ask("POST", "/train/angiolift", json={}))


def test_the_default_model_is_fit_for_the_scan_and_an_empty_mask_is_a_failure(server, tmp_path):
    shipped, runs = load_model(), server.workspace / "runs"
    other_model(runs / "fit", 0)
    save_model(
        runs / "coarse", shipped.network.state_dict(), replace(shipped.info, spacing_mm=[[1.5] * 3] * 2)
    )
    assert server.segment("RAS", tmp_path)[1]["model"] == "fit"
    assert "tick force" in cause(server.infer("RAS", model_filename="coarse"))
    other_model(runs / "blind", -1000)
    assert "finds no vessel" in cause(server.infer("RAS", force=True))


def test_arteries_are_a_second_model_whose_names_survive_slicer(server, tmp_path):
    mask, _ = server.segment("SLA", tmp_path, model="arteries", model_filename="shipped")
    assert_same_mask(mask, angiolift.name_arteries(angiolift.segment(server.studies / "SLA.nii.gz")))

    segments = server.json("GET", "/info/")["labels"]
    assert segments[0] == "vessel"
    names = np.array(["L-VA", "R-MCA", "vessel"])[np.indices(phantom().label.shape)[0] // 18]
    by_place = np.vectorize(lambda name: segments.index(name) + 1)(names) * phantom().label
    listed = [{"name": name, "idx": place + 1} for place, name in enumerate(segments)]
    assert server.submit("SLA", as_slicer_saves(tmp_path / "a.nrrd", by_place), label_info=listed).ok
    mask, said = server.segment("SLA", tmp_path, model="arteries", use_submitted_label=True)
    values = read_label(mask, read_label(tmp_path / "a.nrrd")).voxels[phantom().label]
    assert set(values) == {24, 5, 99}
    as_slicer_reads = np.array(sorted(said["label_names"], key=said["label_names"].get))[values - 1]
    assert np.array_equal(as_slicer_reads, np.where(names == "vessel", "other", names)[phantom().label])


def test_the_least_certain_scan_comes_first(server):
    scans = {"noisy": "noisy.nrrd", "RAS": "RAS.nii.gz"}
    scores = {
        name: uncertainty(Segmenter(force=True)(server.studies / file, probabilities=True))
        for name, file in scans.items()
    }
    assert scores["noisy"] > scores["RAS"]
    first, second = (
        server.json(
            "POST", "/activelearning/least_certain", json={"model_filename": "shipped", "force": True}
        )
        for _ in range(2)
    )
    assert (first["id"], first["uncertainty"]) == ("noisy", pytest.approx(scores["noisy"], rel=1e-3))
    assert second["id"] in ORDERS


def test_a_corrected_label_is_learnt_into_a_new_run(server, tmp_path):
    scan, shipped = server.studies / "SLA.nii.gz", load_model().digest
    label = phantom().label.copy()
    label[: len(label) // 2] = False  # The correction: only the right side's vessels are wanted.
    file = tmp_path / "label.seg.nrrd"
    assert server.submit("SLA", as_slicer_saves(file, label)).ok
    old = server.studies / "labels" / "final" / "1: old.nii.gz"
    old.rename(tmp_path / old.name)
    tuned = server.train(model_filename="shipped", max_epochs=3)
    shutil.move(tmp_path / old.name, old)

    assert json.loads((tuned / "training.json").read_text())["learning_rate"] == fine_tuning_rate()
    info = server.json("GET", "/info/")
    assert tuned.name in info["models"]["angiolift"]["config"]["model_filename"]
    assert info["train_stats"]["angiolift"] == {"epoch": 3, "total_epochs": 3, "best_metric": 0}
    after, said = server.segment("SLA", tmp_path)
    assert said["model"] == tuned.name
    assert_same_mask(after, angiolift.segment(scan, model=tuned))
    before, _ = server.segment("SLA", tmp_path, model_filename="shipped")
    assert_same_mask(before, angiolift.segment(scan))
    after, before = (read_label(mask, read_label(file)).voxels for mask in (after, before))
    assert dice(after, label) > dice(before, label) + 0.1
    assert load_model().digest == load_model(server.workspace / "bundle" / "models").digest == shipped


def test_a_run_with_swapped_parts_is_reproduced_and_fine_tuned_as_it_is(server, tmp_path):
    overlay, swapped = tmp_path / "overlay.yaml", server.workspace / "runs" / "swapped"
    overlay.write_text(
        "network_def: {_target_: UNet, spatial_dims: 3, in_channels: 1, out_channels: 1, "
        "channels: [4, 8], strides: [2]}\n"
        "+preprocessing#transforms: [{_target_: GaussianSmoothd, keys: image, sigma: 0.5}]\n"
    )
    quick = {"max_epochs": 1, "steps_per_epoch": 2}
    train([overlay], dataset_dir=write_set(tmp_path / "set", 1), output_dir=swapped, **quick)
    mask, said = server.segment("LPS", tmp_path, force=True)
    assert said["model"] == "swapped"
    assert_same_mask(mask, Segmenter(swapped, force=True)(server.studies / "LPS.nii.gz").mask)
    before, after = describe_model(swapped), describe_model(server.train(**quick))
    assert (after.architecture, after.settings) == ("UNet", before.settings)
    assert after.preprocessing == before.preprocessing


def test_monai_labels_stock_bundle_tasks_segment_and_train(server, tmp_path):
    """Those of its `monaibundle` app, with the requests that Slicer makes from their options."""
    bundle = shutil.copytree(server.workspace / "bundle", tmp_path / "angiolift")
    config = bundle / "configs" / "train.json"
    config.write_text(
        json.dumps(json.loads(config.read_text()) | {"steps_per_epoch": 2, "learning_rate": 1e-9})
    )
    scan = write_scan(tmp_path / "studies" / "a.nii.gz", axes="SLA")
    write_scan(tmp_path / "studies" / "labels" / "final" / "a.nii.gz", label=True)
    python, more = server.workspace / "environment" / "bin" / "python", tmp_path / "more"
    run(python, "-m", "pip", "install", "--no-deps", "--target", more, *STOCK_NEEDS, cwd=tmp_path)
    # Only its picture dumps use torchvision, whose wheels each fit one build of torch.
    (more / "torchvision").mkdir()
    (more / "torchvision" / "utils.py").write_text("make_grid = save_image = None")
    script = f"""
import shutil
from monailabel.datastore.local import LocalDatastore
from monailabel.tasks.infer.bundle import BundleInferTask
from monailabel.tasks.train.bundle import BundleTrainTask

def options(task):
    return {{name: value[0] if isinstance(value, list) else value for name, value in task.config().items()}}

task = BundleInferTask({str(bundle)!r}, {{}})
slicers = {{"image": {str(scan)!r}, "result_extension": ".nrrd", "result_dtype": "uint8"}}
shutil.move(task(options(task) | slicers)[0], "mask.nrrd")
task = BundleTrainTask({str(bundle)!r}, {{}})
task(options(task) | {{"model": "angiolift", "max_epochs": 1}}, LocalDatastore("studies"))
"""
    run(python, "-c", script, cwd=tmp_path, PYTHONPATH=str(more))
    assert_same_mask(tmp_path / "mask.nrrd", angiolift.segment(scan))
    (trained,) = (tmp_path / "runs").iterdir()
    started_from = load_model().network.state_dict()
    torch.testing.assert_close(load_model(trained).network.state_dict(), started_from)
    assert load_model(bundle / "models").digest == load_model().digest
