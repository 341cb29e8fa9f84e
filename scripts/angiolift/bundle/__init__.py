"""What the configs and `monai.bundle` need: checks, transforms, handlers, packing and export."""
