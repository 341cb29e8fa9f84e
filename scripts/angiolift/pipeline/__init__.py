"""From a scan to its mask: the one way that the command, Python, the configs and MONAI Label all take."""
