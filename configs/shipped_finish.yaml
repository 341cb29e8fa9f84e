# The second, short stage of the shipped weights, on drawn heads alone: an overlay after shipped.yaml.
# So much real fat has taught the first stage to take a wide sinus for it.

max_epochs: 1
steps_per_epoch: 500
learning_rate: 0.0008
