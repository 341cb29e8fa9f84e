"""The networks of Angermann and Haltmeier's paper: one U-Net, on MIPs, on slices or on the volume."""
