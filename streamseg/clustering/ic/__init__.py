"""Incremental clustering: one state that the pixels pass through in order."""
