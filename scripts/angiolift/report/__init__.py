"""Pages to read: one for each scan, and an index of the cohort."""
