# python -m monai.bundle run training --config_file configs/train.yaml [--dataset_dir D] [--output_dir RUN] ...
# A setting left null is that of the resumed run, or else of the architecture's recipe below.

dataset_dir: null  # A folder or datalist of scans and labels. With none, training runs on phantoms.
datalist: null  # In its place, a list of {image: PATH, label: PATH}.
phantom_share: null  # With scans: the share of patches that are phantoms. 0
tissue_scan: null  # A raw time-of-flight head, from which most phantoms are then cut.
output_dir: null  # A new folder under runs/.
architecture: null  # That of init_from, or else the first recipe.
init_from: null  # `shipped`, or a run folder, to start from its weights.
resume: false
max_minutes: null  # For the whole run. With neither limit: default_minutes.
max_epochs: null
seed: null  # 0
label_values: null  # The label values that are vessel. By default, all but zero.
device: null  # CUDA where it works.
bundle_root: null  # The folder above this file.

network_settings: null  # Arguments of the network's class, such as {features: [8, 16, 32, 64, 128]}.
normalisation: null  # tissue or texture. With init_from, that model's.
joins_pieces: null  # Whether a mask's pieces are joined along faint vessels. With init_from, as that model does.
allows_bfloat16: null  # Whether the model segments in that type, on CPUs that have it. With init_from, likewise.
learning_rate: null
weight_decay: null
patch_size: null
batch_size: null
steps_per_epoch: null
patience: null  # Epochs without a better `monitor` before the run stops early.

default_minutes: {phantoms: 10, scans: 20}
recipes:
  lift:
    network_settings: {context_share: 0.9, training_limit: 6000}
    normalisation: tissue
    learning_rate: 0.006
    weight_decay: 0.05
    patch_size: [128, 128, 128]
    batch_size: 1
    steps_per_epoch: 200
    monitor: val_dice
    patience: 60
    from_weights:  # With init_from, whose network_settings hold.
      learning_rate: 0.0005  # A higher rate learns a few scans by heart.
      tuning_settings: {context_share: 0.9, training_limit: 6000}  # But for these, on scans.
    on_phantoms:
      network_settings:
        features: [16, 32, 48, 64]
        ray_stride: 2
        voxel_width: 64
        message: 8
        reaches: [1, 1, 3, 1, 1]
        context_share: 0.9
        training_limit: 5000
      normalisation: texture
      joins_pieces: true
      allows_bfloat16: true
      learning_rate: 0.004
      patch_size: null
      steps_per_epoch: 500
  paper: &paper
    network_settings: {}
    normalisation: tissue
    learning_rate: 0.001
    weight_decay: 0
    patch_size: null  # Whole volumes.
    batch_size: 1
    steps_per_epoch: 40
    monitor: val_loss
    patience: 4
  random: *paper
  mip2d:
    network_settings: {}
    normalisation: tissue
    learning_rate: 0.001
    weight_decay: 0
    patch_size: [256, 256, 4]  # The third axis counts MIPs.
    batch_size: 1
    steps_per_epoch: 100
    monitor: val_loss
    patience: 4
  slices:
    network_settings: {}
    normalisation: tissue
    learning_rate: 0.001
    weight_decay: 0
    patch_size: [96, 96, 2]
    batch_size: 4
    steps_per_epoch: 250
    monitor: val_loss
    patience: 4
  unet3d:
    network_settings: {}
    normalisation: tissue
    learning_rate: 0.001
    weight_decay: 0
    patch_size: [48, 48, 48]
    batch_size: 2
    steps_per_epoch: 250
    monitor: val_loss
    patience: 4
  dynunet:
    network_settings: {}
    normalisation: tissue
    learning_rate: 0.003
    weight_decay: 0.01
    patch_size: [32, 32, 32]
    batch_size: 2
    steps_per_epoch: 1000
    monitor: val_dice
    patience: 20
  monai:  # For any of MONAI's networks. They segment in sliding windows of the patch's size.
    network_settings: {}
    normalisation: tissue
    learning_rate: 0.003
    weight_decay: 0.01
    patch_size: [64, 64, 64]
    batch_size: 2
    steps_per_epoch: 200
    monitor: val_dice
    patience: 20

imports: [$import os, $import sys]
# In a downloaded bundle nothing is installed, and the package lies in scripts/.
find_code: $sys.path.extend([os.path.join(os.path.abspath(root), 'scripts') for root in (str(@bundle_root or ''), *sys.path[:2])])

# The model records `network_def` and `preprocessing`, so that segmenting does as training did.
network_def: {_target_: angiolift.training.replicas.new_network, plan: "@plan"}
preprocessing:
  _target_: angiolift.training.transforms.model_preprocessing  # With init_from: that model's, and any that you add.
  plan: "@plan"
  transforms:
    - {_target_: angiolift.bundle.transforms.LoadScand, label_values: $@settings.label_values}
    - {_target_: angiolift.pipeline.steps.Orientd}
    - {_target_: angiolift.pipeline.steps.MeasureLevelsd, method: null}  # That of `normalisation`.
    - {_target_: angiolift.pipeline.steps.Resampled, spacing_mm: null}  # Into the range of the training scans.
    - {_target_: angiolift.pipeline.steps.Normalised}

losses:
  lift: {_target_: angiolift.networks.lift.loss.LiftLoss, _requires_: "@find_code"}
  paper: &dice {_target_: DiceLoss, sigmoid: true, batch: true}
  random: *dice
  mip2d: *dice
  slices: *dice
  unet3d: *dice
  dynunet: {_target_: DiceCELoss, sigmoid: true, batch: true, smooth_nr: 1, smooth_dr: 1}
loss: $@losses.get(@settings.architecture, @losses['dynunet'])
optimizer:
  _target_: torch.optim.AdamW
  params: $@network.parameters()
  lr: $@settings.learning_rate
  betas: [0.9, 0.99]
  weight_decay: $@settings.weight_decay
  fused: true

train:
  cases: {_target_: angiolift.training.scans.entries_of, cases: $@split.train}
  preprocessing:
    _target_: angiolift.training.transforms.flat_compose
    transforms:
      - "@preprocessing"
      - {_target_: angiolift.training.transforms.Compactd}
      - _target_: angiolift.training.transforms.RandPatchd
        size: $@settings.patch_size
        on_vessel: 0.667
        pad: $@settings.batch_size > 1 or @settings.window is not None
      # Phantoms come mirrored and shaded.
      - {_target_: RandFlipd, keys: [image, label], spatial_axis: 0, prob: 0.5, _disabled_: $not @survey.two_sided}
      - {_target_: RandScaleIntensityd, keys: image, factors: 0.1, prob: 1, _disabled_: $not @plan.has_scans}
      - {_target_: RandShiftIntensityd, keys: image, offsets: 0.05, prob: 1, _disabled_: $not @plan.has_scans}
  dataset:
    _target_: angiolift.training.loaders.cached
    data: "@train#cases"
    transform: "@train#preprocessing"
  phantoms:
    _target_: Dataset
    data:
      _target_: angiolift.training.phantoms.Phantoms
      seed: $@settings.seed
      tissue_scan: $@settings.tissue_scan
      batch_size: $@settings.batch_size
    transform: "@train#preprocessing"
  dataloader:
    _target_: angiolift.training.loaders.MixedLoader
    datasets: ["@train#dataset", "@train#phantoms"]
    shares: [$1 - @plan.phantom_share, $@plan.phantom_share]
    batch_size: $@settings.batch_size
    seed: $@settings.seed
    device: "@own_device"
    workers: 0
  inferer: {_target_: SimpleInferer}
  handlers:
    - {_target_: angiolift.training.handlers.Resume}
    - {_target_: angiolift.training.handlers.Budget, warmup_steps: 30, decay_share: 0.7}
    - {_target_: angiolift.training.handlers.StopOnNan}
    # Every epoch, as History expects. MONAI's check of this bundle takes no plain number here.
    - {_target_: ValidationHandler, validator: "@validate#evaluator", interval: $1, _disabled_: $not len(@validate#dataset)}
    - {_target_: angiolift.training.handlers.History, evaluator: "@validate#evaluator"}
    - {_target_: angiolift.training.handlers.KeepBest, evaluator: "@validate#evaluator"}
    - {_target_: angiolift.training.handlers.Checkpoints, survey: "@survey"}
    - {_target_: angiolift.training.handlers.Curves, evaluator: "@validate#evaluator", info: $@survey.info}
    - {_target_: angiolift.training.handlers.ProgressBar, info: $@survey.info}
  trainer:
    _target_: angiolift.training.trainer.Trainer
    plan: "@plan"
    device: "@own_device"
    network: "@network"
    max_epochs: "@max_epochs"
    train_data_loader: "@train#dataloader"
    loss_function: {_target_: angiolift.networks.lift.loss.loss_for, network: "@network_def", loss: "@loss"}
    optimizer: "@optimizer"
    inferer: "@train#inferer"
    train_handlers: "@train#handlers"
    _requires_:
      _target_: angiolift.training.transforms.check_preprocessed
      datasets: ["@train#dataset", "@validate#dataset"]
      preprocessing: "@preprocessing"

validate:
  cases: {_target_: angiolift.training.scans.validation_entries, plan: "@plan", cases: $@split.val, phantoms: 48}
  preprocessing:
    _target_: angiolift.training.transforms.flat_compose
    transforms: ["@preprocessing", {_target_: angiolift.training.transforms.Compactd}]
  dataset:
    _target_: angiolift.training.loaders.cached
    data: "@validate#cases"
    transform: "@validate#preprocessing"
  dataloader: {_target_: angiolift.training.loaders.validation_loader, dataset: "@validate#dataset"}
  inferer: {_target_: angiolift.pipeline.inferer.NetworkInferer, info: $@survey.info}
  postprocessing:
    _target_: Compose
    transforms:
      - {_target_: Activationsd, keys: pred, sigmoid: true}
      - {_target_: CopyItemsd, keys: pred, names: chances}
      - {_target_: AsDiscreted, keys: pred, threshold: 0.5}
  key_metric:
    val_dice: {_target_: MeanDice, output_transform: "$monai.handlers.from_engine(['pred', 'label'])"}
  additional_metrics:
    val_loss:
      _target_: IgniteMetricHandler
      loss_fn: {_target_: DiceLoss}
      output_transform: $monai.handlers.from_engine(['chances', 'label'])
  handlers: []
  evaluator:
    _target_: SupervisedEvaluator
    device: "@own_device"
    val_data_loader: "@validate#dataloader"
    network: "@network_def"
    inferer: "@validate#inferer"
    postprocessing: "@validate#postprocessing"
    key_val_metric: "@validate#key_metric"
    additional_metrics: "@validate#additional_metrics"
    val_handlers: "@validate#handlers"
    decollate: false

# From the settings at the head of this file to the run's own. None of these writes anything.
split:
  _target_: angiolift.training.scans.find_split
  _requires_: "@find_code"
  dataset_dir: "@dataset_dir"
  datalist: "@datalist"
  seed: "@seed"
  output_dir: "@output_dir"
  resume: "@resume"
plan:
  _target_: angiolift.training.plan.make_plan
  _requires_: "@find_code"
  given:
    dataset_dir: "@dataset_dir"
    phantom_share: "@phantom_share"
    tissue_scan: "@tissue_scan"
    architecture: "@architecture"
    init_from: "@init_from"
    max_minutes: "@max_minutes"
    max_epochs: "@train#trainer#max_epochs"
    seed: "@seed"
    label_values: "@label_values"
    network_settings: "@network_settings"
    normalisation: "@normalisation"
    joins_pieces: "@joins_pieces"
    allows_bfloat16: "@allows_bfloat16"
    learning_rate: "@learning_rate"
    weight_decay: "@weight_decay"
    patch_size: "@patch_size"
    batch_size: "@batch_size"
    steps_per_epoch: "@steps_per_epoch"
    patience: "@patience"
  recipes: "@recipes"
  default_minutes: "@default_minutes"
  output_dir: "@output_dir"
  resume: "@resume"
  has_scans: $bool(@train#cases) or @train#dataset#data is not @train#cases  # MONAI Label sets that id.
  swaps: {_target_: angiolift.bundle.swaps.find_swaps, config: train.yaml}
  bundle_root: {_target_: angiolift.bundle.running.root_of, bundle_root: "@bundle_root"}
settings: $@plan.settings
survey:
  _target_: angiolift.training.scans.survey
  plan: "@plan"
  train: "@train#dataset#data"
  val: "@validate#dataset#data"
  test: $@split.test
own_device: {_target_: angiolift.training.replicas.join_processes, _requires_: "@plan", device: "@device"}
network: {_target_: angiolift.training.replicas.replicate, network: "@network_def", plan: "@plan", device: "@own_device"}

training:
  _target_: angiolift.bundle.overrides.run_engine
  _requires_: "@find_code"
  config: train.yaml
  engine: train#trainer
run: "@training"
