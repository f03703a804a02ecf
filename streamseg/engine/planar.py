"""Pixels with each channel in rows of its own, which is how vector instructions want them."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamseg.engine.levels import frozen
from streamseg.geometry import Shape, round_up
from streamseg.jit import kernel

OVERRUN = 64  # A vector may be loaded from a row's last pixel.


def new_band(shape: Shape, channels: int, dtype: Any) -> np.ndarray:
    """Rows × channels × columns, with room after each row."""
    return np.empty((shape[0], channels, round_up(shape[1], OVERRUN) + OVERRUN), dtype)


def into_band(pixels: np.ndarray, band: np.ndarray, left: int) -> None:
    _, channels, width = band.shape
    _deinterleave(frozen(pixels), band.reshape(-1)[left:], channels * width, width)


def channels_first(pixels: np.ndarray) -> np.ndarray:
    """A new array of channels × rows × columns."""
    rows, columns, channels = pixels.shape
    planar = np.empty((channels, rows, columns), pixels.dtype)
    _deinterleave(frozen(pixels), planar.reshape(-1), columns, rows * columns)
    return planar


@kernel
def _deinterleave(pixels: np.ndarray, target: np.ndarray, row_step: int, channel_step: int) -> None:
    rows, columns, channels = pixels.shape
    values = pixels.reshape(rows, columns * channels)
    for row in range(rows):
        line, red = values[row], target[row * row_step :]
        if channels == 3:  # Only a constant stride is vectorised.
            green, blue = red[channel_step:], red[2 * channel_step :]
            for column in range(columns):
                red[column] = line[3 * column]
                green[column] = line[3 * column + 1]
                blue[column] = line[3 * column + 2]
        else:
            for channel in range(channels):
                own = red[channel * channel_step :]
                for column in range(columns):
                    own[column] = pixels[row, column, channel]
