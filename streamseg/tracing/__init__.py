"""Labels to vectors.

Each tile gives *chains*: stretches of an outline or of a centre line, with a key at either end.
Chains whose keys match are stitched into rings and lines, and those become the features of a file.
Tiles are always the same squares, so neither the budget nor the workers can move a vertex.
"""
