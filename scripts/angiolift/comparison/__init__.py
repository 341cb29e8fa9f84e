"""The paper's experiment: every architecture, on the same random splits, with the same budget."""
