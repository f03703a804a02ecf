"""The bounds and the size of each feature on the map."""

from __future__ import annotations

import numpy as np
from numpy import ndarray

from streamseg.jit import kernel
from streamseg.readers.placement_kernel import ground_scales

WEST, EAST, SOUTH, NORTH, SIZE, FIRST_X, COLUMNS = range(7)


@kernel
def measure(
    coordinates: ndarray,
    first: int,
    ring: int,
    feature: int,
    starts: ndarray,
    firsts: ndarray,
    are_lines: bool,
    radians: float,
    last: ndarray,
    totals: ndarray,
) -> None:
    """Add one of `Features.stretches` to `totals`. `last` carries its last point to the next."""
    last_x, last_y = last[0], last[1]
    for place in range(first, first + len(coordinates)):
        if place == starts[ring + 1]:
            ring += 1
            feature += ring == firsts[feature + 1]
        x, y = coordinates[place - first, 0], coordinates[place - first, 1]
        if place > starts[ring]:
            across, up = ground_scales((y + last_y) / 2, radians)
            if are_lines:
                size = np.sqrt(((x - last_x) * across) ** 2 + ((y - last_y) * up) ** 2)
            else:
                size = ((x + last_x) / 2 - totals[feature, FIRST_X]) * across * (y - last_y) * up
            totals[feature, SIZE] += size
        elif ring == firsts[feature]:
            totals[feature, WEST] = totals[feature, EAST] = totals[feature, FIRST_X] = x
            totals[feature, SOUTH] = totals[feature, NORTH] = y
        totals[feature, WEST] = min(totals[feature, WEST], x)
        totals[feature, EAST] = max(totals[feature, EAST], x)
        totals[feature, SOUTH] = min(totals[feature, SOUTH], y)
        totals[feature, NORTH] = max(totals[feature, NORTH], y)
        last_x, last_y = x, y
    last[0], last[1] = last_x, last_y
