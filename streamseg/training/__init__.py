"""Makes the weights that `layers` ships with. It needs the `train` extra."""
