# Trains the network that names arteries. See docs/arteries.md.
# python -m monai.bundle run training --config_file configs/train_arteries.yaml --dataset_dir GRAPHS

dataset_dir: null  # Holds train.jsonl.gz.
output_dir: runs/arteries  # A new folder, for model.npz.
init_from: null  # A model.npz to start from.
seed: 0
bundle_root: .

steps: 8000
batch_size: 8
learning_rate: 0.0035
weight_decay: 0.05
width: 96
depth: 4
bfloat16: true  # Turn it off on a CPU that has no instructions for it.

imports: [$import os, $import sys]
# In a downloaded bundle nothing is installed, and the package lies in scripts/.
find_code: $sys.path.extend([os.path.join(os.path.abspath(root), 'scripts') for root in (str(@bundle_root), sys.path[1])])

trainer:
  _target_: angiolift.arteries.training.trainer.NamingTrainer
  _requires_: "@find_code"
  dataset_dir: "@dataset_dir"
  output_dir: "@output_dir"
  init_from: "@init_from"
  seed: "@seed"
  steps: "@steps"
  batch_size: "@batch_size"
  learning_rate: "@learning_rate"
  weight_decay: "@weight_decay"
  width: "@width"
  depth: "@depth"
  bfloat16: "@bfloat16"

training:
  _target_: angiolift.bundle.overrides.run_engine
  _requires_: "@find_code"
  config: train_arteries.yaml
  engine: trainer
run: "@training"
