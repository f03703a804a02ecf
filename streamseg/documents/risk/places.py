"""Where on a page something is, as a few boxes of x, y, width and height."""

from __future__ import annotations

import numpy as np

from streamseg.documents.morphology import components, smoothed
from streamseg.geometry import Box, Shape

Place = tuple[int, int, int, int]
MOST_PLACES = 3
RADIUS = 3  # cells
LESSER = 0.3  # of the worst place; a milder one is not named


def densest(counts: np.ndarray, side: int, shape: Shape) -> tuple[Place, ...]:
    """Round the cells of this side where the counts are highest, the worst first."""
    density = smoothed(counts.astype(np.float32), RADIUS)
    least, places = LESSER * density.max(), list[Place]()
    while len(places) < MOST_PLACES and density.max() > least:
        peak = Box.of((1, 1)).moved(*divmod(int(density.argmax()), density.shape[1]))
        near = peak.with_halo(RADIUS, density.shape)
        places.append(_place(_bounds(counts[near.slices] > 0).moved(*near[:2]), side, shape))
        density[peak.with_halo(2 * RADIUS, density.shape).slices] = 0
    return tuple(places)


def largest(mask: np.ndarray, side: int, shape: Shape) -> tuple[Place, ...]:
    """Round the largest parts of a mask of cells."""
    parts = components(mask)
    numbers = 1 + np.argsort(-np.bincount(parts.ravel())[1:], kind="stable")[:MOST_PLACES]
    return tuple(_place(_bounds(parts == number), side, shape) for number in numbers)


def _bounds(mask: np.ndarray) -> Box:
    rows, columns = (np.flatnonzero(mask.any(axis)).tolist() for axis in (1, 0))
    return Box(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1)


def _place(cells: Box, side: int, shape: Shape) -> Place:
    box = cells.enlarged(side) & Box.of(shape)
    return box.left, box.top, box.shape[1], box.shape[0]
