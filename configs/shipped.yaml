# The recipe of the shipped weights: an overlay on train.yaml. docs/model-card.md has the command.

max_epochs: 15
steps_per_epoch: 5000
loss: {_target_: angiolift.networks.lift.loss.LiftLoss, _requires_: "@find_code", cell_miss: 45, voxel_miss: 20}
optimizer#_target_: angiolift.training.muon.Muon
