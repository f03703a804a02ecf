"""Scores against ground truth, all from one streamed table of label pairs."""
