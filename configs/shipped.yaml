# The recipe of the shipped weights: an overlay on train.yaml. docs/model-card.md has the command.

max_epochs: 21
steps_per_epoch: 2000
batch_size: 2
learning_rate: 0.002
loss: {_target_: angiolift.networks.lift.loss.LiftLoss, _requires_: "@find_code", cell_miss: 45, voxel_miss: 20}
optimizer#_target_: angiolift.training.muon.Muon
