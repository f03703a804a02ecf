"""The centre lines of one tile: a skeleton, its graph, and which of its edges join."""
