"""Scanned documents: the paper, the strokes on it, and their inks."""
