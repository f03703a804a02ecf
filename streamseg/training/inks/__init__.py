"""The training of the network that tells inks apart: `python -m streamseg.training.inks`."""
