"""The engine that configs/train_arteries.yaml runs."""

import logging
import math
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from angiolift.arteries.network import Answer, run_network, weight_shapes
from angiolift.arteries.training.examples import Example, examples
from angiolift.arteries.training.traced import read_graphs
from angiolift.errors import InputError
from angiolift.files import atomic_path, refuse_used_folder

_LOG = logging.getLogger(__name__)
_REPORT_EVERY = 250


class NamingTrainer:
    """Trains on `train.jsonl.gz` in `dataset_dir`, and writes `model.npz` into `output_dir`."""

    def __init__(
        self,
        dataset_dir: str | None,
        output_dir: str,
        *,
        steps: int,
        batch_size: int,
        learning_rate: float,
        weight_decay: float,
        width: int,
        depth: int,
        bfloat16: bool,
        seed: int,
        init_from: str | None,
    ) -> None:
        graphs = Path(dataset_dir or ".") / "train.jsonl.gz"
        if not graphs.is_file():
            raise InputError(f"{graphs}: no such file; give --dataset_dir, a folder of artery graphs")
        self.output = Path(output_dir)
        refuse_used_folder(self.output)
        self.steps, self.batch_size, self.bfloat16 = steps, batch_size, bfloat16
        self.examples = examples(read_graphs(graphs), seed)
        rng = np.random.default_rng(seed)
        shapes = weight_shapes(width, depth)
        start = (
            np.load(init_from)
            if init_from
            else {n: rng.normal(0, 0.5 / math.sqrt(s[0]), s) for n, s in shapes.items()}
        )
        self.weights = {
            name: torch.tensor(start[name], dtype=torch.float32, requires_grad=True) for name in start
        }
        self.optimiser = torch.optim.Muon(
            self.weights.values(), learning_rate, weight_decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"
        )
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimiser, lambda step: min((step + 1) / 50, 1, 1.4 * (1 - step / steps))
        )

    def run(self) -> None:
        torch.set_flush_denormal(True)  # far sections get almost no attention, and such numbers are slow
        try:
            for done in range(0, self.steps, _REPORT_EVERY):
                count = min(_REPORT_EVERY, self.steps - done)
                losses = [self._step(list(islice(self.examples, self.batch_size))) for _ in range(count)]
                self._save()
                figures = (done + count, self.steps, *np.mean(losses, axis=0))
                _LOG.info("step %d of %d: naming loss %.3f, frame error %.1f mm", *figures)
        finally:
            torch.set_flush_denormal(False)

    def _save(self) -> None:
        stored: dict[str, Any] = {name: w.detach().half().numpy() for name, w in self.weights.items()}
        with atomic_path(self.output / "model.npz") as partial:
            np.savez(partial, **stored)

    def _step(self, batch: list[Example]) -> tuple[float, float]:
        answer = answer_of(self.weights, batch, torch.bfloat16 if self.bfloat16 else torch.float32)
        shares, shift = (
            _joined([getattr(example, name) for example in batch]) for name in ("shares", "shift")
        )
        naming = -(shares * answer.logits.log_softmax(dim=1)).sum() / shares.sum()
        in_head = shift[:, 0].isfinite()
        error, log_error = (answer.shift[in_head] - shift[in_head]).norm(dim=1), answer.log_error[in_head]
        placing = (error * (-log_error).exp() + log_error).mean()  # the likelihood of a Laplace law
        (naming + 0.25 * placing).backward()
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 2)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.schedule.step()
        return naming.item(), error.mean().item()


def answer_of(weights: dict[str, torch.Tensor], batch: list[Example], dtype: torch.dtype) -> Answer:
    """The examples go through as one list of sections, and only attention takes them one by one."""
    answer = run_network(
        {name: weight.to(dtype) for name, weight in weights.items()},
        _joined([example.features for example in batch]).to(dtype),
        [torch.from_numpy(example.nearness) for example in batch],
        _attend,
        lambda state: functional.rms_norm(state, state.shape[1:], eps=1e-6),
        torch.relu,
    )
    return Answer(*(part.float() for part in answer))


def _attend(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, nearness: list[torch.Tensor]
) -> torch.Tensor:
    """In float32 and in plain steps: on a CPU, the fused kernel's gradient is slower."""
    sizes, scale = [bias.shape[-1] for bias in nearness], query.shape[-1] ** -0.5
    parts = [part.float().contiguous().split(sizes, dim=1) for part in (query, key, value)]
    heard = [
        torch.baddbmm(bias, queries, keys.mT, alpha=scale).softmax(dim=-1) @ values
        for queries, keys, values, bias in zip(*parts, nearness, strict=True)
    ]
    return torch.cat(heard, dim=1).to(query.dtype)


def _joined(arrays: list[np.ndarray]) -> torch.Tensor:
    return torch.from_numpy(np.concatenate(arrays, dtype=np.float32))
