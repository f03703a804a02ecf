"""Pixels as planes, rows × channels × columns, which is how vector instructions want them."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamseg.geometry import Shape, round_up
from streamseg.jit import kernel

OVERRUN = 64  # A vector may be loaded from a row's last pixel.


def new_planes(shape: Shape, channels: int, dtype: Any) -> np.ndarray:
    return np.empty((shape[0], channels, round_up(shape[1], OVERRUN) + OVERRUN), dtype)


@kernel
def to_planes(pixels: np.ndarray, planes: np.ndarray, left: int) -> None:
    rows, columns, channels = pixels.shape
    values = pixels.reshape(rows, columns * channels)
    for row in range(rows):
        line = values[row]
        if channels == 3:  # Only a constant stride is vectorised.
            red, green = planes[row, 0, left:], planes[row, 1, left:]
            blue = planes[row, 2, left:]
            for column in range(columns):
                red[column] = line[3 * column]
                green[column] = line[3 * column + 1]
                blue[column] = line[3 * column + 2]
        else:
            for channel in range(channels):
                plane = planes[row, channel, left:]
                for column in range(columns):
                    plane[column] = pixels[row, column, channel]
