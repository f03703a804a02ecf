"""Where one ink is plainly alone, so that the network need not run."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from streamseg.documents.inks.colour import AXES, WHITE, tint_of
from streamseg.documents.inks.ink import Ink
from streamseg.documents.inks.links import ALIGNMENT
from streamseg.documents.morphology import dilated
from streamseg.geometry import ceil_div
from streamseg.jit import kernel

PATCH = ALIGNMENT // 2
MARGIN = 2  # cells around a sign of another ink, under which that ink may run on unseen
TRACE = 0.6  # of the way to another ink's tint: a patch that has gone further may hold some of it
LEAST_TRACE = 0.7  # and holds at least this much, in black pixels,
SMALLEST_MARK = 2  # or this many pixels of that ink
LEAST_GAP = 0.4  # JPEG can blur away a smaller gap in tint, so that only shape tells inks apart.


def plain_inks(flat: np.ndarray, strokes: np.ndarray, inks: Sequence[Ink]) -> np.ndarray:
    """For each aligned cell, 1 + the number of the only ink around it, or 0 where in doubt."""
    rows, columns = (ceil_div(side, ALIGNMENT) for side in strokes.shape)
    sums = np.zeros((2 * rows, 2 * columns, 3), np.int32)
    _add_darkness(flat, strokes, sums)
    doubted = np.zeros((len(inks), rows, columns), bool)
    tints = tint_of([ink.hue for ink in inks])
    least = np.array([min(LEAST_TRACE, SMALLEST_MARK * ink.darkness.mean()) for ink in inks])
    _doubt(sums, tints, least * WHITE, AXES, doubted)
    possible = ~dilated(doubted, MARGIN)
    is_distinct = (np.linalg.norm(tints - tints[:, None], axis=2) < LEAST_GAP).sum(axis=1) == 1
    numbers = (np.arange(1, len(inks) + 1) * is_distinct).astype(np.uint8)
    return numbers[possible.argmax(axis=0)] * (possible.sum(axis=0) == 1)


@kernel
def _add_darkness(flat: np.ndarray, strokes: np.ndarray, sums: np.ndarray) -> None:
    height, width = strokes.shape
    columns = np.empty(PATCH * sums.shape[1], np.int16)
    for top in range(0, height, PATCH):
        for channel in range(3):
            columns[:] = 0
            for y in range(top, min(top + PATCH, height)):
                levels, inked = flat[min(channel, len(flat) - 1), y], strokes[y]
                for x in range(width):
                    columns[x] += (WHITE - np.int16(levels[x])) * inked[x]
            for patch in range(sums.shape[1]):
                total = 0
                for x in range(PATCH):
                    total += columns[PATCH * patch + x]
                sums[top // PATCH, patch, channel] = total


@kernel
def _doubt(
    sums: np.ndarray, tints: np.ndarray, least: np.ndarray, axes: np.ndarray, doubted: np.ndarray
) -> None:
    """Mark each ink in the cells that have a patch which it cannot have made alone."""
    for y in range(sums.shape[0]):
        for x in range(sums.shape[1]):
            red, green, blue = sums[y, x, 0], sums[y, x, 1], sums[y, x, 2]
            grey = (red + green + blue) / 3
            if grey <= 0:
                continue
            across = axes[0, 0] * red + axes[0, 1] * green + axes[0, 2] * blue
            up = axes[1, 0] * red + axes[1, 1] * green + axes[1, 2] * blue
            for ink in range(len(tints)):
                for rival in range(len(tints)):
                    a, b = tints[rival, 0] - tints[ink, 0], tints[rival, 1] - tints[ink, 1]
                    gone = a * (across - grey * tints[ink, 0]) + b * (up - grey * tints[ink, 1])
                    if gone > max(TRACE * grey, least[rival]) * (a * a + b * b):
                        doubted[ink, y // 2, x // 2] = True
