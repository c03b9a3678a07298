"""Training of the paper's two networks. Needs the `train` extra."""
