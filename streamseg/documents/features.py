"""The stroke network's input: 32 numbers for each 4 × 4 block of a window of a positive page.

Training and labelling both come through here, so a change to this file needs new weights.
"""

from __future__ import annotations

import numpy as np

from streamseg.documents.ground import VEIL, Style, grey
from streamseg.documents.morphology import closed
from streamseg.jit import kernel

BLOCK = 4
PIXELS = BLOCK * BLOCK  # The first features are each pixel's darkness against the local ground.
WARMTH, PURPLE = PIXELS, PIXELS + 4  # two chroma planes, at half size
BREADTH, TINT, LEVEL, HINT, STYLE = range(PIXELS + 8, PIXELS + 13)
FEATURES = STYLE + len(Style._fields)
LOCAL_RADIUS = 4  # blocks; the local ground follows any fill or shadow that is wider
PLAIN = 0.06  # of the page's contrast
LIMIT = 2.0  # Features are clipped to this, which bounds what rare pixels can do.


def features_of(
    planes: np.ndarray, means: np.ndarray, ground: np.ndarray, hint: np.ndarray, style: Style
) -> np.ndarray:
    """FEATURES × rows × columns, for 1 or 3 `planes` that are whole blocks high and wide.

    Their `means`, `ground` (RGB) and `hint` have a value for each block. The hint is 1 in a solid
    of ink and -1 in a picture.
    """
    local = closed(means, LOCAL_RADIUS)
    features = np.empty((FEATURES, *hint.shape), np.float32)
    # A stroke too broad for the local ground still shows against the page's.
    missing = ground - local
    darkness = missing / (ground + np.float32(VEIL))
    raised = local + (3 * hint).clip(0, 1) * np.maximum(missing[: len(local)], 0)
    _darkness(planes, raised, np.float32(1 / style.contrast), features)
    features[BREADTH] = (grey(darkness) / np.float32(style.contrast)).clip(-LIMIT, LIMIT)
    features[TINT] = (2 * (darkness.max(axis=0) - darkness.min(axis=0))).clip(0, LIMIT)
    features[LEVEL] = local[len(local) // 2] / np.float32(128) - 1
    features[HINT] = np.minimum(hint, (5 * darkness.max(axis=0)).clip(0))  # No solid is light.
    features[STYLE:] = np.array(
        [
            2 * style.contrast - 1,
            min(2 * (style.darkest / style.contrast - 1), LIMIT),
            min(8 * style.grain / style.contrast, LIMIT),
            min(style.edge - 2, LIMIT),
        ]
    )[:, None, None]
    return features


def may_be_marked(features: np.ndarray) -> np.ndarray:
    """The blocks in which anything is dark enough to be a mark."""
    return (features[:PIXELS].max(axis=0) >= PLAIN) | (features[BREADTH] >= PLAIN)


@kernel
def block_means(planes: np.ndarray) -> np.ndarray:
    channels, height, width = planes.shape
    means = np.empty((channels, height // BLOCK, width // BLOCK), np.uint8)
    sums = np.empty(width, np.uint16)
    for channel in range(channels):
        for row in range(height // BLOCK):
            rows, out = planes[channel, BLOCK * row : BLOCK * row + BLOCK], means[channel, row]
            for x in range(width):
                sums[x] = rows[0, x] + rows[1, x] + rows[2, x] + rows[3, x]
            for x in range(out.size):
                total = sums[4 * x] + sums[4 * x + 1] + sums[4 * x + 2] + sums[4 * x + 3]
                out[x] = (total + PIXELS // 2) // PIXELS
    return means


@kernel
def _darkness(planes: np.ndarray, local: np.ndarray, gain: float, features: np.ndarray) -> None:
    channels, _, width = planes.shape
    levels, units = np.empty((3, width), np.float32), np.empty((3, width), np.float32)
    dark, warm, purple = (
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.float32),
    )
    limit, quarter, half = np.float32(LIMIT), np.float32(0.25), np.float32(0.5)
    for row in range(features.shape[1]):
        for channel in range(3):
            for column in range(width // BLOCK):
                level = np.float32(local[channel % channels, row, column])
                for x in range(BLOCK):
                    levels[channel, BLOCK * column + x] = level
            for x in range(width):
                units[channel, x] = gain / (levels[channel, x] + np.float32(VEIL))
        for y in range(BLOCK):
            if y % 2 == 0:
                warm[:], purple[:] = 0, 0
            line = BLOCK * row + y
            reds, greens, blues = planes[0, line], planes[channels // 2, line], planes[-1, line]
            for x in range(width):
                red = (levels[0, x] - np.float32(reds[x])) * units[0, x]
                green = (levels[1, x] - np.float32(greens[x])) * units[1, x]
                blue = (levels[2, x] - np.float32(blues[x])) * units[2, x]
                dark[x] = min(max(quarter * (red + blue) + half * green, -limit), limit)
                warm[x] += quarter * (blue - red)
                purple[x] += quarter * (green - half * (red + blue))
            for x in range(BLOCK):
                out = features[BLOCK * y + x, row]
                for column in range(out.size):
                    out[column] = dark[BLOCK * column + x]
            for x in range(2 * (y % 2)):
                for first, chroma in ((WARMTH, warm), (PURPLE, purple)):
                    out = features[first + y - 1 + x, row]
                    for column in range(out.size):
                        pair = chroma[BLOCK * column + 2 * x] + chroma[BLOCK * column + 2 * x + 1]
                        out[column] = min(max(pair, -limit), limit)
