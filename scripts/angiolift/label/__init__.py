"""A MONAI Label app for this bundle, and the environment that its server needs."""
