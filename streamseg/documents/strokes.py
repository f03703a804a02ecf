"""Ink or paper, for each pixel of a flattened page.

A pixel is ink where a weighted sum of its darkness, its darkness against its surroundings at two
sizes, and its slope passes a threshold. The weights and the threshold vary over the page: a small
network sets them for each 4 × 4 block, from measurements of the blocks around it.

Every value is made by the same operations in the same order wherever its pixel lies in a tile.
Arrays are treated as one long row, so their margins, `REACH` pixels wide, come out as nonsense.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.documents import network
from streamseg.documents.flatten import WHITE
from streamseg.jit import inlined, kernel

BLOCK = 4
DARKNESS, DETAIL, RIDGE, SLOPE = range(FEATURES := 4)
SOLID, EDGE, CONTRAST, GRAIN = range(12, 16)  # the network's inputs after the measured ones
REACH = BLOCK * (sum(network.SPANS) + 2)
SPARE = BLOCK // 2  # of the margin, this much still comes out right
UNIT = 16 * WHITE  # black, in a term
BAND = 48  # rows whose terms are held at once; making them twice is cheaper than keeping them


class Style(NamedTuple):
    """What a page's marks are like. Darkness is a share of the light that the paper returns."""

    contrast: float  # the darkness of a strong stroke
    grain: float  # the step in darkness from one 2 × 2 block to the next, on bare paper
    edge: float  # how many of its steepest steps a strong stroke's edge takes


@kernel
def features_of(flat: np.ndarray, top: int, bottom: int) -> np.ndarray:
    """The terms of these rows, and of a block's rows on each side, which the filters spoil."""
    features = np.empty((FEATURES, bottom - top + 2 * BLOCK, flat.shape[2]), np.int16)
    start = (top - BLOCK) * flat.shape[2]
    _features(flat.reshape(len(flat), -1), start, flat.shape[2], features.reshape(FEATURES, -1))
    return features


def blocks_of(flat: np.ndarray, solid: np.ndarray, style: Style) -> np.ndarray:
    """The network's input. That of the first and last rows of blocks is left at zero."""
    blocks = network.new_state(solid.shape)
    _measure_bands(flat, np.float32(style.contrast), blocks)
    blocks[SOLID], blocks[EDGE], blocks[CONTRAST] = solid, min(style.edge, 4), style.contrast
    blocks[GRAIN] = min(style.grain / style.contrast, 0.3)
    return blocks


def logits_of(flat: np.ndarray, solid: np.ndarray, style: Style) -> np.ndarray:
    """Sixteen times the log odds of ink, as int8, for `flat` less `REACH - SPARE` all round."""
    blocks = blocks_of(flat, solid, style)
    network.run(blocks)
    logits = np.empty([size - 2 * (REACH - SPARE) for size in flat.shape[1:]], np.int8)
    _weigh_bands(flat, blocks, np.float32(1 / (UNIT * style.contrast)), logits)
    return logits


@kernel
def _measure_bands(flat: np.ndarray, contrast: float, blocks: np.ndarray) -> None:
    for top in range(BLOCK, flat.shape[1] - BLOCK, BAND):
        bottom = min(top + BAND, flat.shape[1] - BLOCK)
        _blocks(flat, features_of(flat, top, bottom), top, contrast, blocks)


@kernel
def _weigh_bands(flat: np.ndarray, weights: np.ndarray, unit: float, logits: np.ndarray) -> None:
    for top in range(0, len(logits), BAND):
        bottom = min(top + BAND, len(logits))
        features = features_of(flat, top + REACH - SPARE, bottom + REACH - SPARE)
        _weigh(features, weights, top, unit, logits[top:bottom])


@inlined
def _blur(values: np.ndarray, step: int, out: np.ndarray) -> None:
    before, here, after, inner = values, values[step:], values[2 * step :], out[step:]
    for i in range(after.size):
        inner[i] = np.int16(before[i] + 2 * here[i] + after[i]) >> 2


@kernel
def _features(flat: np.ndarray, start: int, width: int, features: np.ndarray) -> None:
    red, green, blue = flat[0, start:], flat[len(flat) // 2, start:], flat[-1, start:]
    darkness, detail, ridge, slope = features[0], features[1], features[2], features[3]
    for i in range(detail.size):
        detail[i] = UNIT - 4 * (np.int16(red[i]) + 2 * np.int16(green[i]) + np.int16(blue[i]))
    _blur(detail, 1, slope)
    _blur(slope, width, darkness)
    _blur(darkness, 2, slope)
    _blur(slope, 2 * width, ridge)
    for i in range(detail.size):
        detail[i] -= darkness[i]
        ridge[i] = darkness[i] - ridge[i]
    left, right, below = darkness[width - 1 :], darkness[width + 1 :], darkness[2 * width :]
    inner = slope[width:]
    for i in range(below.size):
        across = np.float32(np.int16(right[i] - left[i]))
        down = np.float32(np.int16(below[i] - darkness[i]))
        inner[i] = np.int32(np.sqrt(across * across + down * down))


@kernel
def _blocks(
    flat: np.ndarray, features: np.ndarray, top: int, contrast: float, blocks: np.ndarray
) -> None:
    columns = np.empty((9, flat.shape[2]), np.int16)  # over a block's rows: 4 maxima, 5 sums
    pooled = np.empty((9, blocks.shape[2]), np.float32)
    unit, little = np.float32(1) / (np.float32(UNIT) * contrast), np.float32(0.03)
    for row in range(top // BLOCK, (top + features.shape[1]) // BLOCK - 2):
        y, i = BLOCK * row, BLOCK * (row + 1) - top
        darkest, lightest, ridged, steepest = columns[0], columns[1], columns[2], columns[3]
        dark, steep, warm, purple, rough = (
            columns[4],
            columns[5],
            columns[6],
            columns[7],
            columns[8],
        )
        for x in range(dark.size):
            a, b, c, d = _down(features, DARKNESS, i, x)
            darkest[x], lightest[x], dark[x] = max(a, b, c, d), -min(a, b, c, d), a + b + c + d
        for x in range(dark.size):
            a, b, c, d = _down(features, DETAIL, i, x)
            rough[x] = abs(a) + abs(b) + abs(c) + abs(d)
        for x in range(dark.size):
            ridged[x] = max(_down(features, RIDGE, i, x))
        for x in range(dark.size):
            a, b, c, d = _down(features, SLOPE, i, x)
            steepest[x], steep[x] = max(a, b, c, d), a + b + c + d
        for x in range(dark.size):
            red, green = sum(_down(flat, 0, y, x)), sum(_down(flat, len(flat) // 2, y, x))
            blue = sum(_down(flat, len(flat) - 1, y, x))
            warm[x], purple[x] = 16 * (red - blue), 8 * (red + blue - 2 * green)
        for k in range(9):
            line, out = columns[k], pooled[k]
            if k < 4:
                for x in range(out.size):
                    most = max(line[4 * x], line[4 * x + 1], line[4 * x + 2], line[4 * x + 3])
                    out[x] = np.float32(most) * unit
            else:
                for x in range(out.size):
                    total = line[4 * x] + line[4 * x + 1] + line[4 * x + 2] + line[4 * x + 3]
                    out[x] = np.float32(np.int32(total)) * (unit / np.float32(16))
            target = blocks[k, row]
            for x in range(out.size):
                target[x] = out[x]
        # Ratios tell a sharp stroke from a soft one, however faint it is.
        for k, over, under in ((8, 2, 3), (9, 8, 5), (10, 3, 0)):
            target, above, below = blocks[k, row], pooled[over], pooled[under]
            for x in range(target.size):
                target[x] = above[x] / (abs(below[x]) + abs(above[x]) + little)
        target, mean = blocks[11, row], pooled[4]
        for x in range(target.size):
            target[x] = mean[x] * contrast


@inlined
def _down(features: np.ndarray, feature: int, y: int, x: int) -> tuple[int, int, int, int]:
    return (
        features[feature, y, x],
        features[feature, y + 1, x],
        features[feature, y + 2, x],
        features[feature, y + 3, x],
    )


@kernel
def _weigh(
    features: np.ndarray, weights: np.ndarray, top: int, unit: float, logits: np.ndarray
) -> None:
    """Sum each pixel's terms, with weights interpolated between the centres of blocks."""
    height, width = logits.shape
    lines = np.empty((2, FEATURES + 1, width), np.float32)  # the rows of blocks above and below
    ready = 1 + top // BLOCK  # The layers have moved the margin out, but for two blocks.
    for y in range(height):
        row, phase = divmod(top + y + BLOCK, BLOCK)
        while ready < row + 2:
            for k in range(FEATURES + 1):
                cells, line = weights[k, ready, 1:], lines[ready % 2, k]
                scale = np.float32(2) * unit if k < FEATURES else np.float32(2)
                for x in range(width // BLOCK):
                    before, after = cells[x] * scale, cells[x + 1] * scale
                    line[4 * x] = np.float32(7) * before + after
                    line[4 * x + 1] = np.float32(5) * before + np.float32(3) * after
                    line[4 * x + 2] = np.float32(3) * before + np.float32(5) * after
                    line[4 * x + 3] = before + np.float32(7) * after
            ready += 1
        above, below, out = lines[row % 2], lines[(row + 1) % 2], logits[y]
        lower = np.float32((phase + 0.5) / BLOCK)
        i, left = y + BLOCK, REACH - SPARE
        darkness, detail = features[0, i, left:], features[1, i, left:]
        ridge, slope = features[2, i, left:], features[3, i, left:]
        for x in range(width):
            a, b = np.float32(darkness[x]), np.float32(detail[x])
            c, d = np.float32(ridge[x]), np.float32(slope[x])
            up = a * above[0, x] + b * above[1, x] + c * above[2, x] + d * above[3, x] + above[4, x]
            on = a * below[0, x] + b * below[1, x] + c * below[2, x] + d * below[3, x] + below[4, x]
            out[x] = np.int32(max(min(up + lower * (on - up), np.float32(127)), np.float32(-127)))
