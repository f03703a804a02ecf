"""The colours of a page's fills. Each has a name, and a label that is the same on every page."""

from __future__ import annotations

import colorsys

import numpy as np

from streamseg.documents.inks.names import COLOUR_WHEEL
from streamseg.documents.layer import TINTS
from streamseg.documents.morphology import dilated, eroded, filled

GREYEST_COLOUR = 0.1  # saturation
SAME_TINT = 0.16  # One fill's chroma varies less than this, in natural logarithms.
LEAST_SHARE, LEAST_CELLS = 0.01, 12  # A rarer colour is an edge between two others.
MOST_SAMPLES = 600
DARKEST = 24  # levels added to each colour, as the hue of near black is noise


def tints_of(colours: np.ndarray, fill: np.ndarray, paper: np.ndarray) -> np.ndarray:
    """For every cell, the index in TINTS of the fill in or nearest to it."""
    if not fill.any():
        return np.zeros(fill.shape, np.uint8)
    core = eroded(fill, 1)
    core |= fill & ~dilated(core, 2)  # A thin fill has no other cells.
    ratio = (colours + np.float32(DARKEST)) / (paper[:, None, None] + DARKEST)
    chroma = filled(np.log(ratio / ratio.mean(axis=0)).astype(np.float32), core)
    centres = _peaks(chroma[:, core].T)
    distances = [((chroma - centre[:, None, None]) ** 2).sum(axis=0) for centre in centres]
    return np.array([_tint(np.exp(centre)) for centre in centres], np.uint8)[
        np.argmin(distances, 0)
    ]


def _peaks(points: np.ndarray) -> list[np.ndarray]:
    """Again and again, the mean of the densest ball of the points that are left."""
    step = len(points) // MOST_SAMPLES + 1
    points = points[::step]
    near = np.linalg.norm(points[:, None] - points, axis=2) < SAME_TINT
    left, peaks = np.ones(len(points), bool), list[np.ndarray]()
    while left.any():
        ball = near[np.argmax((near & left).sum(axis=1) * left)] & left
        if peaks and ball.sum() < max(LEAST_SHARE * len(points), LEAST_CELLS / step):
            break
        peaks.append(points[ball].mean(axis=0))
        left &= ~ball
    return peaks


def _tint(colour: np.ndarray) -> int:
    hue, saturation, _ = colorsys.rgb_to_hsv(*colour)
    name = next(name for end, name in COLOUR_WHEEL if 360 * hue <= end)
    return TINTS.index(name if saturation > GREYEST_COLOUR else "grey")
