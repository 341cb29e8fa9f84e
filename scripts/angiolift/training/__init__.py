"""The parts that `configs/train.yaml` puts together."""
