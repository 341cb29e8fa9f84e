"""The share of its steps' time that training waits for data.

python -m scripts.benchmarks.loader [DATASET...] [--architectures A...] [--steps N]

`phantoms` stands for the endless stream. Validation is not counted, which would lower the share.
"""

import argparse
import tempfile
import time
from pathlib import Path

from ignite.engine import Events
from monai.bundle import ConfigWorkflow

from angiolift.comparison.protocol import Method
from angiolift.files import BUNDLE_ROOT
from scripts.benchmarks.timing import print_row, quietly


def waiting(dataset: str, architecture: str, steps: int) -> tuple[float, float]:
    """Seconds a step, and the share of them that went in waiting."""
    marks: dict[Events, list[float]] = {Events.GET_BATCH_STARTED: [], Events.GET_BATCH_COMPLETED: []}
    with tempfile.TemporaryDirectory() as run, quietly():
        workflow = ConfigWorkflow(
            str(BUNDLE_ROOT / "configs" / "train.yaml"),
            logging_file=False,
            dataset_dir=None if dataset == "phantoms" else Path(dataset),
            output_dir=Path(run),
            max_epochs=1,
            steps_per_epoch=steps,
            **Method(architecture).overrides(width=8),
        )
        workflow.initialize()
        trainer = workflow.parser.get_parsed_content("train#trainer")
        for event, times in marks.items():
            trainer.add_event_handler(event, lambda _, times: times.append(time.perf_counter()), times)
        trainer.run()
    asked, given = (times[1:] for times in marks.values())  # The first batch belongs to start-up.
    total = given[-1] - asked[0]
    return total / (len(asked) - 1), (sum(given) - sum(asked)) / total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["phantoms"])
    parser.add_argument("--architectures", nargs="+", default=["lift"])
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    for data in options.datasets:
        for name in options.architectures:
            step, share = waiting(data, name, options.steps)
            print_row(name, Path(data).name, f"{step * 1000:.0f} ms a step", f"{share:.1%} waiting")
