import gzip
import json
from itertools import islice

import numpy as np
import pytest
import torch
from monai.bundle import run

from angiolift.arteries.namer import shipped_weights
from angiolift.arteries.network import CLASSES, run_network
from angiolift.arteries.training.examples import examples
from angiolift.arteries.training.traced import read_graphs
from angiolift.arteries.training.trainer import NamingTrainer, answer_of
from angiolift.artery_values import ARTERIES
from angiolift.errors import InputError
from angiolift.files import BUNDLE_ROOT
from tests.arteries.schematic import tubes
from tests.measure.shapes import length_of


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    nodes = {}
    edges = [
        {
            "nodes": [nodes.setdefault(tuple(end), len(nodes)) for end in course[[0, -1]].tolist()],
            **{"length_mm": length_of(course), "radius_mm": radius, "name": name},
        }
        for name, radius, course in tubes(without=["not cerebral"])
    ]
    folder = tmp_path_factory.mktemp("graphs")
    with gzip.open(folder / "train.jsonl.gz", "wt") as file:
        print(json.dumps({"nodes": [{"ras_mm": node} for node in nodes], "edges": edges}), file=file)
    return folder


@pytest.fixture(scope="module")
def batch(dataset):
    return list(islice(examples(read_graphs(dataset / "train.jsonl.gz"), seed=0), 40))


def test_examples_show_every_class_and_never_a_carotid_on_the_wrong_side(batch):
    shares = np.vstack([example.shares for example in batch])
    assert shares.any(axis=0).sum() >= len(CLASSES) - 1
    for example in batch:
        assert np.isfinite(example.features).all()
        x = 35 * example.features[:, 0] + example.shift[:, 0]
        for column, artery in enumerate(ARTERIES.values()):
            if artery.kind == "ICA":
                assert (
                    np.sign(x[example.shares[:, column] > 0.5]) == (1 if artery.side == "right" else -1)
                ).all()


def test_the_network_answers_in_numpy_as_it_trained_in_torch(batch):
    weights = shipped_weights()
    together = answer_of(
        {name: torch.tensor(weight) for name, weight in weights.items()}, batch[:3], torch.float32
    )
    apart = [run_network(weights, example.features, example.nearness) for example in batch[:3]]
    for trained, parts in zip(together, zip(*apart, strict=True), strict=True):
        np.testing.assert_allclose(trained, np.concatenate(parts), atol=0.01)


def test_the_config_trains_weights_that_name_better_than_chance(dataset, batch, tmp_path):
    settings = {"dataset_dir": str(dataset), "output_dir": str(tmp_path / "run"), "bfloat16": False}
    settings |= {"steps": 60, "batch_size": 2, "width": 32, "depth": 1, "learning_rate": 0.03}
    run("training", config_file=str(BUNDLE_ROOT / "configs/train_arteries.yaml"), **settings)
    weights = {
        name: weight.astype(np.float32) for name, weight in np.load(tmp_path / "run/model.npz").items()
    }
    named = np.concatenate(
        [run_network(weights, one.features, one.nearness).logits.argmax(1) for one in batch]
    )
    assert np.mean(named == np.concatenate([one.shares.argmax(axis=1) for one in batch])) > 0.45


def test_a_folder_without_graphs_is_refused(tmp_path):
    settings = dict.fromkeys(
        ("steps", "batch_size", "learning_rate", "weight_decay", "width", "depth", "seed"), 1
    )
    with pytest.raises(InputError, match=r"train\.jsonl\.gz: no such file"):
        NamingTrainer(str(tmp_path), str(tmp_path / "run"), bfloat16=False, init_from=None, **settings)
