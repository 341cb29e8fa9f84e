"""`lift`: projections choose and describe a few voxels, and only those are looked at in 3D."""
