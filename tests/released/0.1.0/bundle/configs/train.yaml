# python -m monai.bundle run training --config_file configs/train.yaml [--dataset_dir D] [--output_dir RUN] ...
# A setting left null is that of the resumed run, or else of the architecture's recipe below.

dataset_dir: null  # A folder or datalist of scans and labels. With none, training runs on phantoms.
output_dir: null  # A new folder under runs/.
architecture: null  # That of init_from, or else the first recipe.
init_from: null  # `shipped`, or a run folder, to start from its weights.
resume: false
max_minutes: null  # For the whole run. With neither limit: default_minutes.
max_epochs: null
seed: null  # 0
label_values: null  # The label values that are vessel. By default, all but zero.
device: null  # CUDA where there is one.
bundle_root: .

network_settings: null  # Arguments of the network's class, such as {features: [8, 16, 32, 64, 128]}.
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
    learning_rate: 0.006
    weight_decay: 0.05
    patch_size: [128, 128, 128]
    batch_size: 1
    steps_per_epoch: 200
    monitor: val_dice
    patience: 60
    from_weights: {learning_rate: 0.0005}  # With init_from. A higher rate learns a few scans by heart.
    # A cube of phantom says nothing of a whole head, so the shipped model decides from what is near.
    on_phantoms: {network_settings: {context_share: 0, training_limit: 4000}, learning_rate: 0.004, patch_size: null, steps_per_epoch: 500}
  paper: &paper
    network_settings: {}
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
    learning_rate: 0.001
    weight_decay: 0
    patch_size: [256, 256, 4]  # The third axis counts MIPs.
    batch_size: 1
    steps_per_epoch: 100
    monitor: val_loss
    patience: 4
  slices:
    network_settings: {}
    learning_rate: 0.001
    weight_decay: 0
    patch_size: [96, 96, 2]
    batch_size: 4
    steps_per_epoch: 250
    monitor: val_loss
    patience: 4
  unet3d:
    network_settings: {}
    learning_rate: 0.001
    weight_decay: 0
    patch_size: [48, 48, 48]
    batch_size: 2
    steps_per_epoch: 250
    monitor: val_loss
    patience: 4
  dynunet:
    network_settings: {}
    learning_rate: 0.003
    weight_decay: 0.01
    patch_size: [32, 32, 32]
    batch_size: 2
    steps_per_epoch: 1000
    monitor: val_dice
    patience: 20
losses:
  lift: {_target_: angiolift.networks.lift.loss.LiftLoss}
  paper: &dice {_target_: DiceLoss, sigmoid: true, batch: true}
  random: *dice
  mip2d: *dice
  slices: *dice
  unet3d: *dice
  dynunet: {_target_: DiceCELoss, sigmoid: true, batch: true, smooth_nr: 1, smooth_dr: 1}

imports: [$import os, $import sys]
# In a downloaded bundle nothing is installed, and the package lies in scripts/.
find_code: $sys.path.extend([os.path.join(os.path.abspath(root), 'scripts') for root in (str(@bundle_root), sys.path[1])])

plan:
  _target_: angiolift.training.plan.make_plan
  _requires_: "@find_code"
  given:
    dataset_dir: "@dataset_dir"
    architecture: "@architecture"
    init_from: "@init_from"
    max_minutes: "@max_minutes"
    max_epochs: "@train#trainer#max_epochs"
    seed: "@seed"
    label_values: "@label_values"
    network_settings: "@network_settings"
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
  has_scans: $@train#dataset#data is not None
settings: $@plan.settings
own_device:
  _target_: angiolift.training.replicas.join_processes
  _requires_: "@plan"
  device: "@device"
source:
  _target_: angiolift.training.sources.open_source
  _requires_: "@own_device"
  plan: "@plan"
  network: "@network_def"
  train: "@train#dataset#data"
  val: "@validate#dataset#data"

network_def: {_target_: angiolift.training.replicas.new_network, plan: "@plan"}
network: {_target_: angiolift.training.replicas.replicate, network: "@network_def", device: "@own_device"}
loss: $@losses[@settings.architecture]
optimizer:
  _target_: torch.optim.AdamW
  params: $@network.parameters()
  lr: $@settings.learning_rate
  betas: [0.9, 0.99]
  weight_decay: $@settings.weight_decay
  fused: true

train:
  preprocessing:
    _target_: Compose
    transforms:
      - {_target_: RandFlipd, keys: [image, label], spatial_axis: 0, prob: $0.5 * @source.two_sided}
      - {_target_: RandScaleIntensityd, keys: image, factors: 0.1, prob: 1}
      - {_target_: RandShiftIntensityd, keys: image, offsets: 0.05, prob: 1}
  dataset:
    _target_: angiolift.training.patches.Patches
    source: "@source"
    settings: "@settings"
    transform: "@train#preprocessing"
    device: "@own_device"
    data: null
  dataloader:
    _target_: torch.utils.data.DataLoader
    dataset: "@train#dataset"
    batch_size: $@settings.batch_size
    generator: {_target_: torch.Generator}  # Its own, or a resumed run would draw other numbers.
  inferer: {_target_: SimpleInferer}
  handlers:
    - {_target_: angiolift.training.handlers.Resume}
    - {_target_: angiolift.training.handlers.Budget, warmup_steps: 30, decay_share: 0.7}
    - {_target_: angiolift.training.handlers.Validation, evaluator: "@validate#evaluator", scores: "@validate#scores"}
    - {_target_: angiolift.training.handlers.Checkpoints, source: "@source"}
    - {_target_: angiolift.training.handlers.Curves, evaluator: "@validate#evaluator"}
    - {_target_: angiolift.training.handlers.ProgressBar}
  trainer:
    _target_: angiolift.training.trainer.Trainer
    plan: "@plan"
    device: "@own_device"
    max_epochs: "@max_epochs"
    train_data_loader: "@train#dataloader"
    network: "@network"
    loss_function: "@loss"
    optimizer: "@optimizer"
    inferer: "@train#inferer"
    train_handlers: "@train#handlers"

validate:
  dataset: {_target_: angiolift.training.patches.ValidationScans, source: "@source", data: null}
  dataloader: {_target_: torch.utils.data.DataLoader, dataset: "@validate#dataset"}
  inferer: {_target_: SimpleInferer}
  scores: {_target_: angiolift.training.handlers.ScanScores}
  handlers: ["@validate#scores"]
  evaluator:
    _target_: SupervisedEvaluator
    device: "@own_device"
    val_data_loader: "@validate#dataloader"
    network: "@network_def"
    inferer: "@validate#inferer"
    val_handlers: "@validate#handlers"
    amp: $@own_device.type == 'cuda'
    decollate: false

training:
  _target_: angiolift.bundle.overrides.run_engine
  _requires_: "@find_code"
  config: train.yaml
  engine: train#trainer
run: "@training"
