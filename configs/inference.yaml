# python -m monai.bundle run inference --config_file configs/inference.yaml --dataset_dir D --output_dir O

dataset_dir: null  # Searched to any depth; each image file or DICOM angiogram is a scan. Or a BIDS root.
output_dir: null
model: null  # A run folder. By default, this bundle's models/.
device: null  # CUDA where it works.
series: null  # Which volume of a DICOM study to read: its number, or part of its description.
threshold: null  # The pipeline's own, 0.5.
arteries: false  # Artery values in place of 0 and 1.
format: nii.gz  # Or nii, nrrd, mha, dcm.
probabilities: false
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
network_def: $@segmenter.model.network
network: $@network_def.to(@segmenter.device)

preprocessing:
  _target_: Compose
  transforms:
    - {_target_: angiolift.bundle.transforms.LoadScand, series: "@series", check: $@segmenter.admit}
    # Those that train.yaml listed and model.json records: by default Orientd, MeasureLevelsd, Resampled, Normalised.
    - $@segmenter.model.preprocessing
inferer: {_target_: angiolift.pipeline.inferer.NetworkInferer, info: $@segmenter.model.info}
# MaskScand returns to the scan's own grid.
postprocessing:
  _target_: Compose
  transforms:
    - {_target_: angiolift.bundle.transforms.MaskScand, segmenter: "@segmenter", probabilities: "@probabilities"}

dataset:
  _target_: Dataset
  data: {_target_: angiolift.bundle.settings.list_scans, _requires_: "@find_code", dataset_dir: "@dataset_dir"}
  transform: "@preprocessing"
dataloader:
  _target_: angiolift.bundle.engine.CohortLoader
  dataset: "@dataset"
  segmenter: "@segmenter"
  dataset_dir: "@dataset_dir"
  output_dir: "@output_dir"
  series: "@series"
  arteries: "@arteries"
  format: "@format"
  probabilities: "@probabilities"
  overwrite: "@overwrite"
  recipe:
    overlay: {_target_: angiolift.bundle.overlays.overlay_digest, config: inference.yaml}
handlers:
  - {_target_: angiolift.bundle.handlers.MaskWriter, _requires_: "@find_code"}
evaluator:
  _target_: angiolift.bundle.engine.CohortEvaluator
  device: $@segmenter.device
  val_data_loader: "@dataloader"
  network: "@network"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  val_handlers: "@handlers"

inference:
  _target_: angiolift.bundle.overrides.run_engine
  _requires_: "@find_code"
  config: inference.yaml
  engine: evaluator
run: "@inference"
