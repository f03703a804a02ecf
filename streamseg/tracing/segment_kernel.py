"""How far a stretch of points strays from a straight segment."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import inlined


@inlined
def farthest(points: ndarray, first: int, last: int) -> tuple[int, float]:
    """The point between two that is farthest from their segment, and its distance squared."""
    x, y = np.float64(points[first, 0]), np.float64(points[first, 1])
    dx, dy = points[last, 0] - x, points[last, 1] - y
    scale = 1 / max(dx * dx + dy * dy, 1e-12)
    worst, most = first, 0.0
    for place in range(first + 1, last):
        px, py = points[place, 0] - x, points[place, 1] - y
        along = min(max((px * dx + py * dy) * scale, 0.0), 1.0)
        distance = (px - along * dx) ** 2 + (py - along * dy) ** 2
        if distance > most:
            worst, most = place, distance
    return worst, most
