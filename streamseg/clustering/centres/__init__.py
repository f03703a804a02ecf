"""Adaptive k-means and the baselines, on one loop."""
