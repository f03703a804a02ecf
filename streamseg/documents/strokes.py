"""Ink or paper, for each pixel of a flattened page.

A pixel is ink where a weighted sum of its darkness, its darkness against its surroundings at two
sizes, and its slope passes a threshold. The weights and the threshold vary over the page: a small
network sets them for each 4 × 4 block, from measurements of the blocks around it.
`tests/benchmarks/train_strokes.py` makes the network's weights.

Every value is made by the same operations in the same order wherever its pixel lies in a tile.
Arrays are treated as one long row, so their margins, `REACH` pixels wide, come out as nonsense.
"""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from streamseg.documents.flatten import WHITE
from streamseg.jit import kernel
from streamseg.simd import filled, load, store

BLOCK = 4
WIDTH = 16  # numbers for each block, in every layer
SPANS = (1, 2, 4, 2, 1)  # how many blocks away each layer looks
TERMS = 4  # darkness, detail, ridge and slope
REACH = BLOCK * (sum(SPANS) + 2)
SPARE = BLOCK // 2  # of the margin, this much still comes out right
UNIT = 16 * WHITE  # black, in a term
BAND = 64  # rows whose terms are held at once; making them twice is cheaper than keeping them
LANES = 32
RUN = 192  # blocks that pass through a layer together, few enough to stay in the cache


class Style(NamedTuple):
    """What a page's marks are like. Darkness is a share of the light that the paper returns."""

    contrast: float  # the darkness of a strong stroke
    grain: float  # the step in darkness from one 2 × 2 block to the next, on bare paper
    edge: float  # how many of its steepest steps a strong stroke's edge takes


@cache
def network() -> np.ndarray:
    """Layers × outputs × (a block's own numbers, its neighbours' numbers, a constant)."""
    with files(__package__).joinpath("strokes.txt").open() as text:
        return np.loadtxt(text, np.float32).reshape(-1, WIDTH, 2 * WIDTH + 1)


def terms_of(flat: np.ndarray, top: int, bottom: int) -> np.ndarray:
    """The terms of these rows, and of a block's rows on each side, which the filters spoil."""
    terms = np.zeros((TERMS, bottom - top + 2 * BLOCK, flat.shape[2]), np.int16)
    start = (top - BLOCK) * flat.shape[2]
    _terms(flat.reshape(len(flat), -1), start, flat.shape[2], terms.reshape(TERMS, -1))
    return terms


def blocks_of(flat: np.ndarray, style: Style) -> np.ndarray:
    """The network's input. That of the first and last rows of blocks is left at zero."""
    blocks = np.zeros((WIDTH, flat.shape[1] // BLOCK, flat.shape[2] // BLOCK), np.float32)
    for top, bottom in _bands(BLOCK, flat.shape[1] - BLOCK):
        _blocks(flat, terms_of(flat, top, bottom), top, np.float32(style.contrast), blocks)
    blocks[13], blocks[14] = min(style.edge, 4), style.contrast
    blocks[15] = min(style.grain / style.contrast, 0.3)
    return blocks


def evidence(flat: np.ndarray, style: Style) -> np.ndarray:
    """Sixteen times the log odds of ink, as int8, for `flat` less `REACH - SPARE` all round."""
    blocks = blocks_of(flat, style)
    for layer, span in zip(network(), (*SPANS, 0), strict=True):
        _layer(blocks.reshape(WIDTH, -1), layer, span, blocks.shape[2])
    odds = np.empty([size - 2 * (REACH - SPARE) for size in flat.shape[1:]], np.int8)
    unit = np.float32(1 / (UNIT * style.contrast))
    for top, bottom in _bands(0, len(odds)):
        terms = terms_of(flat, top + REACH - SPARE, bottom + REACH - SPARE)
        _weigh(terms, blocks, top, unit, odds[top:bottom])
    return odds


def _bands(top: int, bottom: int) -> list[tuple[int, int]]:
    return [(start, min(start + BAND, bottom)) for start in range(top, bottom, BAND)]


@kernel
def _blur(values: np.ndarray, step: int, shift: int, out: np.ndarray) -> None:
    before, here, after, inner = values, values[step:], values[2 * step :], out[step:]
    for i in range(after.size):
        inner[i] = np.int16(before[i] + 2 * here[i] + after[i]) >> shift


@kernel
def _terms(flat: np.ndarray, start: int, width: int, terms: np.ndarray) -> None:
    red, green, blue = flat[0, start:], flat[len(flat) // 2, start:], flat[-1, start:]
    darkness, detail, ridge, slope = terms[0], terms[1], terms[2], terms[3]
    for i in range(detail.size):
        detail[i] = UNIT - 4 * (np.int16(red[i]) + 2 * np.int16(green[i]) + np.int16(blue[i]))
    _blur(detail, 1, 2, slope)
    _blur(slope, width, 2, darkness)
    _blur(darkness, 2, 2, slope)
    _blur(slope, 2 * width, 2, ridge)
    for i in range(detail.size):
        detail[i] -= darkness[i]
        ridge[i] = darkness[i] - ridge[i]
    left, right, below = darkness[width - 1 :], darkness[width + 1 :], darkness[2 * width :]
    inner = slope[width:]
    for i in range(below.size):
        across, down = np.float32(right[i] - left[i]), np.float32(below[i] - darkness[i])
        inner[i] = np.int32(np.sqrt(across * across + down * down))


@kernel
def _blocks(
    flat: np.ndarray, terms: np.ndarray, top: int, contrast: float, blocks: np.ndarray
) -> None:
    columns = np.empty((10, flat.shape[2]), np.int16)  # over a block's rows: 5 maxima, 5 sums
    pooled = np.empty((10, blocks.shape[2]), np.float32)
    unit, little = np.float32(1) / (np.float32(UNIT) * contrast), np.float32(0.03)
    for row in range(top // BLOCK, (top + terms.shape[1]) // BLOCK - 2):
        columns[:5], columns[5:] = -UNIT * 2, 0
        for y in range(BLOCK * row, BLOCK * row + BLOCK):
            i = y - top + BLOCK
            darkness, detail, ridge, slope = terms[0, i], terms[1, i], terms[2, i], terms[3, i]
            red, green, blue = flat[0, y], flat[len(flat) // 2, y], flat[-1, y]
            _greatest(columns[0], darkness, 1)
            _greatest(columns[1], darkness, -1)
            _greatest(columns[2], ridge, 1)
            _greatest(columns[3], slope, 1)
            _greatest(columns[4], detail, 1)
            dark, steep, rough = columns[5], columns[6], columns[9]
            warm, purple = columns[7], columns[8]
            for x in range(dark.size):
                dark[x] += darkness[x]
                steep[x] += slope[x]
            for x in range(dark.size):
                rough[x] += abs(detail[x])
            for x in range(dark.size):
                warm[x] += 16 * (np.int16(red[x]) - np.int16(blue[x]))
                purple[x] += 8 * (np.int16(red[x]) + np.int16(blue[x]) - 2 * np.int16(green[x]))
        for k in range(10):
            line, out = columns[k], pooled[k]
            if k < 5:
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
        for k, over, under in ((9, 2, 3), (10, 9, 6), (11, 3, 0)):
            target, above, below = blocks[k, row], pooled[over], pooled[under]
            for x in range(target.size):
                target[x] = above[x] / (abs(below[x]) + abs(above[x]) + little)
        target, mean = blocks[12, row], pooled[5]
        for x in range(target.size):
            target[x] = mean[x] * contrast


@kernel
def _greatest(most: np.ndarray, values: np.ndarray, sign: int) -> None:
    for x in range(most.size):
        most[x] = max(most[x], np.int16(sign * values[x]))


@kernel
def _layer(state: np.ndarray, weights: np.ndarray, span: int, columns: int) -> None:
    """Mix each block's numbers with the maxima, or the sums, of nine blocks `span` apart.

    The result replaces the top left of the nine, so `state` moves up and left by `span`.
    The last layer has no span. It is linear, and gives the terms' weights and the threshold.
    """
    inputs, outputs = np.zeros((2 * WIDTH, RUN), np.float32), np.empty((WIDTH, RUN), np.float32)
    strip = np.empty(RUN + 2 * span, np.float32)
    middle, right = strip[span:], strip[2 * span :]
    size, floor = state.shape[1] - 2 * span * (columns + 1), np.float32(0 if span else -np.inf)
    for start in range(0, size, RUN):
        count = min(RUN, size - start)
        for k in range(WIDTH):
            above, level = state[k, start:], state[k, start + span * columns :]
            below, here = state[k, start + 2 * span * columns :], level[span:]
            own, around = inputs[k], inputs[WIDTH + k]
            for i in range(count):
                own[i] = here[i]
            if span and k < WIDTH // 2:
                for i in range(count + 2 * span):
                    strip[i] = max(above[i], level[i], below[i])
                for i in range(count):
                    around[i] = max(strip[i], middle[i], right[i])
            elif span:
                for i in range(count + 2 * span):
                    strip[i] = above[i] + level[i] + below[i]
                for i in range(count):
                    around[i] = strip[i] + middle[i] + right[i]
        for k in range(0, WIDTH if span else TERMS + 1, 4):
            for i in range(0, RUN, LANES):
                a, b = filled(weights[k, -1], LANES), filled(weights[k + 1, -1], LANES)
                c, d = filled(weights[k + 2, -1], LANES), filled(weights[k + 3, -1], LANES)
                for j in range(2 * WIDTH if span else WIDTH):
                    value = load(inputs, j * RUN + i, LANES)
                    a, b = a + value * weights[k, j], b + value * weights[k + 1, j]
                    c, d = c + value * weights[k + 2, j], d + value * weights[k + 3, j]
                for j, mixed in enumerate((a, b, c, d)):
                    store(outputs, (k + j) * RUN + i, mixed)
        for k in range(WIDTH if span else TERMS + 1):
            target, result = state[k, start:], outputs[k]
            for i in range(count):
                target[i] = max(result[i], floor)


@kernel
def _weigh(terms: np.ndarray, weights: np.ndarray, top: int, unit: float, odds: np.ndarray) -> None:
    """Sum each pixel's terms, with weights interpolated between the centres of blocks."""
    height, width = odds.shape
    lines = np.empty((2, TERMS + 1, width), np.float32)  # the rows of blocks above and below
    ready = 1 + top // BLOCK  # The layers have moved the margin out, but for two blocks.
    for y in range(height):
        row, phase = divmod(top + y + BLOCK, BLOCK)
        while ready < row + 2:
            for k in range(TERMS + 1):
                cells, line = weights[k, ready, 1:], lines[ready % 2, k]
                scale = np.float32(2) * unit if k < TERMS else np.float32(2)
                for x in range(width // BLOCK):
                    before, after = cells[x] * scale, cells[x + 1] * scale
                    line[4 * x] = np.float32(7) * before + after
                    line[4 * x + 1] = np.float32(5) * before + np.float32(3) * after
                    line[4 * x + 2] = np.float32(3) * before + np.float32(5) * after
                    line[4 * x + 3] = before + np.float32(7) * after
            ready += 1
        above, below, out = lines[row % 2], lines[(row + 1) % 2], odds[y]
        lower = np.float32((phase + 0.5) / BLOCK)
        i, left = y + BLOCK, REACH - SPARE
        darkness, detail = terms[0, i, left:], terms[1, i, left:]
        ridge, slope = terms[2, i, left:], terms[3, i, left:]
        for x in range(width):
            a, b = np.float32(darkness[x]), np.float32(detail[x])
            c, d = np.float32(ridge[x]), np.float32(slope[x])
            up = a * above[0, x] + b * above[1, x] + c * above[2, x] + d * above[3, x] + above[4, x]
            on = a * below[0, x] + b * below[1, x] + c * below[2, x] + d * below[3, x] + below[4, x]
            out[x] = np.int32(max(min(up + lower * (on - up), np.float32(127)), np.float32(-127)))
