"""Reduces chosen pixels of a scan, and fills in for the rest. Results have their channels first."""

from __future__ import annotations

import numpy as np

from streamseg.jit import inlined, kernel

FULL_WEIGHT = 255
# Blur mixes ink and paper at a stroke's edge. A pixel there weighs 1, so it counts only where no
# clear one is near, as between crowded strokes.
CLEAR_WEIGHT = 8
LEAST_RIDGE = 16  # levels, by which a pixel stands out from both neighbours together


def grown(mask: np.ndarray, radius: int) -> np.ndarray:
    """With every pixel that is at most `radius` steps, across or down, from a set one."""
    for _ in range(radius):
        mask, before = mask.copy(), mask
        mask[1:] |= before[:-1]
        mask[:-1] |= before[1:]
        mask[:, 1:] |= before[:, :-1]
        mask[:, :-1] |= before[:, 1:]
    return mask


@kernel
def stroke_weights(strokes: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """A stroke's true colour shows inside it, or along its ridge if it is a hairline."""
    height, width, channels = pixels.shape
    weights, green = strokes.astype(np.uint8), channels // 2
    for y in range(1, height - 1):
        above, own, below = strokes[y - 1], strokes[y], strokes[y + 1]
        for x in range(1, width - 1):
            if own[x] and (
                above[x] & below[x] & own[x - 1] & own[x + 1]
                or _is_ridge(pixels[y, x - 1, green], pixels[y, x, green], pixels[y, x + 1, green])
                or _is_ridge(pixels[y - 1, x, green], pixels[y, x, green], pixels[y + 1, x, green])
            ):
                weights[y, x] = CLEAR_WEIGHT
    return weights


@inlined
def _is_ridge(before: int, own: int, after: int) -> bool:
    rise, fall = np.int32(before) - np.int32(own), np.int32(after) - np.int32(own)
    return bool(rise * fall >= 0 and abs(rise + fall) >= LEAST_RIDGE)


@inlined
def _add_pairs(line: np.ndarray, into: np.ndarray, count: int) -> None:
    for x in range(count):
        into[x] = line[2 * x] + line[2 * x + 1]


@kernel
def weighted_means(
    pixels: np.ndarray, weights: np.ndarray, scale: int, trusted: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each square of `scale`, a power of two, and the weight of that mean. It is full
    where the pixels' weights add up to `trusted`."""
    height, width, channels = pixels.shape
    rows, columns = -(-height // scale), -(-width // scale)
    means, trust = (
        np.empty((channels, rows, columns), np.uint8),
        np.empty((rows, columns), np.uint8),
    )
    sums = np.empty((4, columns * scale), np.float32)
    spare, values = np.empty_like(sums), pixels.reshape(height, -1)
    gain, one, half = np.float32(FULL_WEIGHT / trusted), np.float32(1), np.float32(0.5)
    for row in range(rows):
        sums[:] = 0
        first, second, third, total = sums[0], sums[1], sums[2], sums[channels]
        for y in range(row * scale, min(height, (row + 1) * scale)):
            line, own = values[y], weights[y]
            for x in range(width):
                total[x] += np.float32(own[x])
            if channels == 1:
                for x in range(width):
                    first[x] += np.float32(own[x]) * np.float32(line[x])
                continue
            for x in range(width):
                first[x] += np.float32(own[x]) * np.float32(line[3 * x])
                second[x] += np.float32(own[x]) * np.float32(line[3 * x + 1])
                third[x] += np.float32(own[x]) * np.float32(line[3 * x + 2])
        count = columns * scale
        while count > columns:
            count //= 2
            for k in range(channels + 1):
                _add_pairs(sums[k], spare[k], count)
            sums, spare = spare, sums
        total, trust_line = sums[channels], trust[row]
        for x in range(columns):
            trust_line[x] = np.int32(min(np.ceil(total[x] * gain), np.float32(FULL_WEIGHT)))
        for k in range(channels):
            summed, mean = sums[k], means[k, row]
            for x in range(columns):
                mean[x] = np.int32(summed[x] / max(total[x], one) + half)
    return means, trust


def fill(means: np.ndarray, weights: np.ndarray) -> None:
    """Draw what weighs little from its surroundings, since smooth colour costs least to code."""
    if weights.size > 1 and weights.min() < FULL_WEIGHT:
        half, half_weights = _halved(means, weights)
        fill(half, half_weights)
        for plane, half_plane in zip(means, half, strict=True):
            _blend(plane, weights, half_plane)


@kernel
def _halved(means: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    channels, height, width = means.shape
    rows, columns = (height + 1) // 2, (width + 1) // 2
    half, trust = np.empty((channels, rows, columns), np.uint8), np.empty((rows, columns), np.uint8)
    line = np.zeros(2 * columns, np.float32)
    total, summed = np.empty(columns, np.float32), np.empty(columns, np.float32)
    for row in range(rows):
        top, bottom = 2 * row, min(2 * row + 1, height - 1)
        above, below, trust_line = weights[top], weights[bottom], trust[row]
        for x in range(width):
            line[x] = np.float32(above[x]) + np.float32(below[x])
        _add_pairs(line, total, columns)
        for x in range(columns):
            trust_line[x] = min(np.int32(total[x]), FULL_WEIGHT)
        for k in range(channels):
            upper, lower, mean = means[k, top], means[k, bottom], half[k, row]
            for x in range(width):
                line[x] = np.int32(above[x] * upper[x] + below[x] * lower[x])
            _add_pairs(line, summed, columns)
            for x in range(columns):
                mean[x] = np.int32(summed[x] / max(total[x], np.float32(1)) + np.float32(0.5))
    return half, trust


@kernel
def _blend(plane: np.ndarray, weights: np.ndarray, half: np.ndarray) -> None:
    """Each value stays by its weight. The rest comes from `half`, interpolated."""
    rows, columns = half.shape
    padded, around = np.empty(columns + 2, np.float32), np.empty(2 * columns, np.float32)
    middle, after = padded[1:], padded[2:]
    near, far, unit = np.float32(0.75), np.float32(0.25), np.float32(1 / FULL_WEIGHT)
    for y in range(len(plane)):
        own, other = half[y // 2], half[min(max(y // 2 + y % 2 * 2 - 1, 0), rows - 1)]
        for x in range(columns):
            middle[x] = near * np.float32(own[x]) + far * np.float32(other[x])
        padded[0], padded[columns + 1] = padded[1], padded[columns]
        for x in range(columns):
            around[2 * x] = near * middle[x] + far * padded[x]
            around[2 * x + 1] = near * middle[x] + far * after[x]
        line, weight = plane[y], weights[y]
        for x in range(line.size):
            kept = np.float32(weight[x]) * unit * (np.float32(line[x]) - around[x])
            line[x] = np.int32(around[x] + kept + np.float32(0.5))
