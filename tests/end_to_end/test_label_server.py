"""The real MONAI Label server, started by the documented command, and spoken to as 3D Slicer does."""

import email
import json
import subprocess
import sys
import time

import numpy as np
import pytest
import requests
import torch

import angiolift
from angiolift.io import align_to, load_mask
from angiolift.label.uncertainty import uncertainty
from angiolift.pipeline.model import load_model
from angiolift.pipeline.segmenter import Segmenter
from tests.cohort.scans import command, dice, in_ras, phantom, stored, write_scan
from tests.end_to_end.processes import LOOPBACK, free_port, run
from tests.io.builders import dicom_slices, write_dicom, write_itk, write_nifti

ORDERS = ("RAS", "LPS", "SLA")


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

    def infer(self, image, **params):
        params = {"result_extension": ".nrrd", "result_dtype": "uint8", "result_compress": False, **params}
        return self.ask(
            "POST", "/infer/angiolift", params={"image": image}, data={"params": json.dumps(params)}
        )

    def submit(self, image, label):
        files = {"label": (label.name, label.read_bytes())}
        return self.ask("PUT", "/datastore/label", params={"image": image}, files=files)

    def segment(self, image, folder, **params):
        answer = self.infer(image, **params)
        assert answer.ok, answer.text + self.log.read_text()[-3000:]
        head = f"Content-Type: {answer.headers['content-type']}\r\n\r\n".encode()
        said, sent = email.message_from_bytes(head + answer.content).get_payload()
        (folder / sent.get_filename()).write_bytes(sent.get_payload(decode=True))
        return load_mask(folder / sent.get_filename()), json.loads(said.get_payload())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("label"))
    for axes in ORDERS:
        write_scan(server.studies / f"{axes}.nii.gz", axes=axes)
    noise = np.random.default_rng(0).normal(0, phantom().image.std(), phantom().image.shape)
    write_itk(server.studies / "noisy.nrrd", np.float32(phantom().image + noise), phantom().affine)
    write_nifti(server.studies / "flat.nii", np.ones((9, 9, 9), np.int16))
    write_nifti(server.studies / "older" / "a.nii")
    start = ["label", server.studies, "--workspace", server.workspace, "--port", str(server.port)]
    with server.log.open("w") as log:
        process = subprocess.Popen([sys.executable, "-m", "angiolift", *start], stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 600
        while "Uvicorn running" not in server.log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, server.log.read_text()[-3000:]
            time.sleep(0.3)
        yield server
    finally:
        process.terminate()
        process.wait(60)


def assert_same_mask(mask, expected):
    np.testing.assert_array_equal(align_to(mask, expected), expected.dataobj)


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
    assert_same_mask(mask, load_mask(tmp_path / "expected.nii"))
    assert dice(in_ras(tmp_path / "expected.nii"), phantom().label) > 0.7


def test_dicom_is_read_with_the_servers_older_pydicom(server, tmp_path):
    study = write_dicom(tmp_path / "study", dicom_slices(stored(), phantom().affine))
    mask, _ = server.segment(str(study), tmp_path, model_filename="shipped")
    assert_same_mask(mask, angiolift.segment(study))


def test_a_refusal_gives_its_cause(server):
    answer = server.infer("flat")
    assert answer.status_code == 422
    assert "flat.nii" in answer.json()["detail"]


def test_the_least_certain_scan_comes_first(server):
    scans = {"noisy": "noisy.nrrd", "RAS": "RAS.nii.gz"}
    scores = {
        name: uncertainty(Segmenter()(server.studies / file, probabilities=True))
        for name, file in scans.items()
    }
    assert scores["noisy"] > scores["RAS"]
    first, second = (
        server.json("POST", "/activelearning/least_certain", json={"model_filename": "shipped"})
        for _ in range(2)
    )
    assert (first["id"], first["uncertainty"]) == ("noisy", pytest.approx(scores["noisy"], rel=1e-3))
    assert second["id"] in ORDERS


def test_a_corrected_label_is_learnt_into_a_new_run(server, tmp_path):
    scan, shipped = server.studies / "SLA.nii.gz", load_model().digest
    label = phantom().label.copy()
    label[: len(label) // 2] = False  # The correction: only the right side's vessels are wanted.
    file = tmp_path / "label.seg.nrrd"
    assert "another grid" in server.submit("SLA", write_itk(file, np.uint8(label))).json()["detail"]
    assert server.submit("SLA", write_itk(file, np.uint8(label), phantom().affine)).ok

    offered = server.json("GET", "/info/")["trainers"]["angiolift"]["config"]
    request = {name: value[0] if isinstance(value, list) else value for name, value in offered.items()}
    server.json("POST", "/train/angiolift", json=request | {"run_id": "", "max_epochs": 3})
    deadline = time.monotonic() + 600
    while (task := server.json("GET", "/train/"))["status"] in ("SUBMITTED", "RUNNING"):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    assert task["status"] == "DONE", "\n".join(task["details"])

    (tuned,) = (server.workspace / "runs").iterdir()
    info = server.json("GET", "/info/")
    assert tuned.name in info["models"]["angiolift"]["config"]["model_filename"]
    assert info["train_stats"]["angiolift"] == {"epoch": 3, "total_epochs": 3, "best_metric": 0}
    after, said = server.segment("SLA", tmp_path)
    assert said["model"] == tuned.name
    assert_same_mask(after, angiolift.segment(scan, model=tuned))
    before, _ = server.segment("SLA", tmp_path, model_filename="shipped")
    assert_same_mask(before, angiolift.segment(scan))
    corrected = load_mask(file)
    assert dice(align_to(after, corrected), label) > dice(align_to(before, corrected), label) + 0.1
    assert load_model().digest == load_model(server.workspace / "bundle" / "models").digest == shipped


def test_monai_labels_stock_bundle_tasks_segment_and_train(server, tmp_path):
    """Those of its `monaibundle` app, with the requests that Slicer makes from their options."""
    bundle, scan = server.workspace / "bundle", server.studies / "SLA.nii.gz"
    case = {"image": str(scan), "label": str(write_scan(tmp_path / "label.nii", label=True))}
    script = f"""
import sys, types, unittest.mock, monai, nibabel
# Imported for drawing, caching and writing, which are left out here: they are gigabytes to install.
for name in ("expiring_dict", "itk", "shapely.geometry", "torchvision.utils"):
    sys.modules[name] = unittest.mock.Mock()
from monailabel.tasks.infer.bundle import BundleInferTask
from monailabel.tasks.train.bundle import BundleTrainTask
_, made = BundleInferTask({str(bundle)!r}, {{}}, skip_writer=True)({{"image": {str(scan)!r}}})
nibabel.Nifti1Image(made["pred"].numpy(), made["pred_meta_dict"]["affine"]).to_filename("mask.nii.gz")

class Quick(BundleTrainTask):
    def _update_overrides(self, overrides):
        overrides.update(steps_per_epoch=2, learning_rate=1e-9)

task = Quick({str(bundle)!r}, {{}})
request = {{name: value[0] if isinstance(value, list) else value for name, value in task.config().items()}}
task(request | {{"model": "angiolift", "max_epochs": 1}}, types.SimpleNamespace(datalist=lambda: [{case!r}]))
"""
    run(server.workspace / "environment" / "bin" / "python", "-c", script, cwd=tmp_path)
    assert_same_mask(load_mask(tmp_path / "mask.nii.gz"), angiolift.segment(scan))
    (trained,) = (tmp_path / "runs").iterdir()
    started_from = load_model().network.state_dict()
    torch.testing.assert_close(load_model(trained).network.state_dict(), started_from)
    assert load_model(bundle / "models").digest == load_model().digest
