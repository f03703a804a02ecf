"""Finds the nearest centre of many pixels at once in single precision, under a bound on the error.

A centre's score for a pixel is |x − c|² − |x|², which takes one multiplication for each channel.
"""

from typing import Any

import numpy as np

from streamseg import simd
from streamseg.jit import inlined, kernel

BLOCK = 256  # pixels that are turned into planes at once
LANES = 64
MIDDLE = 128  # Levels are taken from here, which keeps the rounding small.


def unrolled(values: np.ndarray) -> tuple[int, ...]:
    """Loops over a constant count of channels are much the faster. A tuple's length is part of its
    type, so a kernel that takes this is compiled for that count. It is empty for unusual ones."""
    return (0,) * values.shape[1] if values.shape[1] in (3, 4, 8) else ()


@inlined
def level_of_one(values: np.ndarray) -> float:
    return 1.0 if values.itemsize == 1 else 1 / 257


@kernel
def new_planes(channels: int) -> np.ndarray:
    room = np.zeros(channels * BLOCK + 16, np.float32)
    spare = -np.int64(room.ctypes.data) % 64 // 4  # Vectors load faster from whole cache lines.
    return room[spare : spare + channels * BLOCK]


@inlined
def to_planes(values: np.ndarray, channels: int, planes: np.ndarray) -> None:
    """Flat `values` as one row of `BLOCK` levels for each channel."""
    scale = np.float32(level_of_one(values))
    for place in range(len(values) // channels):
        for channel in range(channels):
            value = np.float32(values[place * channels + channel])
            planes[channel * BLOCK + place] = value * scale - np.float32(MIDDLE)


@inlined
def screen(
    planes: np.ndarray, channels: int, first: int, scores: np.ndarray, names: np.ndarray
) -> Any:
    """For `LANES` pixels: the name of the centre that scores least, its score, and the next."""
    least = second = simd.filled(np.float32(1e12), LANES)
    winner = simd.filled(np.uint32(0), LANES)
    for centre in range(len(scores)):
        score = simd.filled(scores[centre, channels], LANES)
        for channel in range(channels):
            levels = simd.load(planes, channel * BLOCK + first, LANES)
            score = simd.multiply_add(levels, scores[centre, channel], score)
        winner = simd.where(score < least, names[centre], winner)
        second = simd.minimum(simd.maximum(score, least), second)
        least = simd.minimum(score, least)
    return winner, least, second


@inlined
def squares_of(planes: np.ndarray, first: int) -> Any:
    """What a score lacks of the squared distance."""
    square = simd.filled(np.float32(0), LANES)
    for place in range(first, len(planes), BLOCK):
        levels = simd.load(planes, place, LANES)
        square = simd.multiply_add(levels, levels, square)
    return square


def scores_of(centres: np.ndarray) -> tuple[np.ndarray, float]:
    """For each centre, a weight for each channel and a constant; and a bound on a score's error."""
    levels = centres - MIDDLE
    scores = np.column_stack([-2 * levels, (levels**2).sum(axis=1)]).astype(np.float32, order="C")
    largest = ((np.abs(levels) + MIDDLE) ** 2).sum(axis=1).max(initial=0)
    return scores, float((centres.shape[1] + 8) * largest * 2.0**-24)
