"""How dark a window is against its ground, whatever the stroke network made of it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.documents.features import BLOCK, block_means
from streamseg.documents.flatten import WHITE, multiply
from streamseg.documents.ground import DARKEST_GROUND, Style
from streamseg.documents.morphology import closed, dilated, eroded, smoothed
from streamseg.documents.strokes import Strokes
from streamseg.geometry import Box
from streamseg.jit import kernel

GROUND_RADIUS = 6  # blocks; anything dark and wider is ground, unless it is known to be ink
FAINTEST_MARK = 0.025  # of the ground's light, above the grain


class Darkness(NamedTuple):
    flat: np.ndarray  # the planes, with the ground at WHITE
    soft: np.ndarray  # the share of the light that is taken, in grey and slightly smoothed

    @classmethod
    def of(cls, strokes: Strokes) -> Darkness:
        ground = closed(block_means(strokes.planes), GROUND_RADIUS).astype(np.float32)
        solid = dilated(eroded(strokes.logits[::BLOCK, ::BLOCK] > 0, 2), 3)
        np.maximum(ground, strokes.ground[: len(ground)], out=ground, where=solid)
        flat, gains = strokes.planes.copy(), WHITE / np.maximum(smoothed(ground), DARKEST_GROUND)
        multiply(flat, Box.of(strokes.logits.shape), gains, BLOCK)
        return cls(flat, _softened(flat))


def faintest_mark(style: Style) -> float:
    """The least darkness that stands out from a page's grain."""
    return FAINTEST_MARK + style.grain


@kernel
def _softened(flat: np.ndarray) -> np.ndarray:
    _, height, width = flat.shape
    soft, line = np.empty((height, width), np.float32), np.empty(width + 2, np.float32)
    unit = np.float32(1 / (16 * WHITE * len(flat)))
    for y in range(height):
        line[:] = 0
        for plane in flat:
            above, here, below = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)]
            for x in range(width):
                line[x + 1] += np.float32(above[x] + 2 * here[x] + below[x])
        line[0], line[-1] = line[1], line[-2]
        for x in range(width):
            soft[y, x] = np.float32(1) - unit * (line[x] + line[x + 1] + line[x + 1] + line[x + 2])
    return soft
