"""The page synthesiser and the training of the networks of `layers`. It needs the `train` extra."""
