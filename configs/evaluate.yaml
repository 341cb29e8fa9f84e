# python -m monai.bundle run evaluating --config_file configs/evaluate.yaml --dataset_dir D --output_dir O

dataset_dir: null  # A folder or datalist of scans and labels, as for training.
output_dir: null
split: null  # test, val, all or train. By default the first part that the set has, less what the model trained on.
label_values: null  # The label values that are vessel. By default, all but zero.
model: null  # A run folder. By default, this bundle's models/.
device: null  # CUDA where it works.
threshold: null  # The pipeline's own, 0.5.
force: false  # Also take a scan that is no angiogram, or that the model is unfit for.
overwrite: false
bundle_root: null  # The folder above this file.

imports: [$import os, $import sys]
# In a downloaded bundle nothing is installed, and the package lies in scripts/.
find_code: $sys.path.extend([os.path.join(os.path.abspath(root), 'scripts') for root in (str(@bundle_root or ''), *sys.path[:2])])

segmenter:
  _target_: angiolift.bundle.settings.open_segmenter
  _requires_: "@find_code"
  bundle_root: "@bundle_root"
  model: "@model"
  device: "@device"
  threshold: "@threshold"
  force: "@force"
  any_model: true
gives_masks: $@segmenter.model.info.gives_masks  # Not so with mip2d, which is scored on MIPs.
network_def: $@segmenter.model.network
network: $@network_def.to(@segmenter.device)

preprocessing:
  _target_: Compose
  transforms:
    - {_target_: angiolift.bundle.transforms.LoadScand, label_values: "@label_values", check: $@segmenter.admit}
    - $@segmenter.model.preprocessing  # Those that train.yaml listed and model.json records.
inferer: {_target_: angiolift.pipeline.inferer.NetworkInferer, info: $@segmenter.model.info}
postprocessing:
  _target_: Compose
  transforms:
    - _target_: angiolift.bundle.transforms.MaskScand
      _disabled_: $not @gives_masks
      segmenter: "@segmenter"
      probabilities: true  # For the loss.

dataset:
  _target_: Dataset
  data:
    _target_: angiolift.bundle.settings.list_cases
    _requires_: "@find_code"
    dataset_dir: "@dataset_dir"
    split: "@split"
    model: "@model"
    label_values: "@label_values"
  transform: "@preprocessing"
dataloader:
  _target_: angiolift.bundle.engine.CohortLoader
  dataset: "@dataset"
  segmenter: "@segmenter"
  output_dir: "@output_dir"
  overwrite: "@overwrite"
  recipe:
    label_values: $str(@label_values)
    overlay: {_target_: angiolift.bundle.overlays.overlay_digest, config: evaluate.yaml}
handlers:
  - {_target_: angiolift.bundle.handlers.ScoreWriter, _disabled_: $not @gives_masks}
  - {_target_: angiolift.bundle.handlers.ProjectionScoreWriter, _disabled_: "@gives_masks"}
evaluator:
  _target_: angiolift.bundle.engine.CohortEvaluator
  device: $@segmenter.device
  val_data_loader: "@dataloader"
  network: "@network"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  val_handlers: "@handlers"

evaluating:
  _target_: angiolift.bundle.overrides.run_engine
  _requires_: "@find_code"
  config: evaluate.yaml
  engine: evaluator
run: "@evaluating"
