"""Pixels of any kind as the one or three 8-bit planes that documents are judged by."""

from __future__ import annotations

import numpy as np

from streamseg.engine.levels import frozen
from streamseg.engine.planar import channels_first
from streamseg.jit import kernel


def in_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    return _to_bytes(frozen(pixels).reshape(-1)).reshape(pixels.shape)


def bands_of(pixels: np.ndarray) -> list[range]:
    """The channels that stand for red, for green and for blue. Fewer than three are shared.

    A fourth after three is alpha or infrared, and shows no colour.
    """
    count = 3 if pixels.shape[2] == 4 else pixels.shape[2]
    return [range(k * count // 3, max((k + 1) * count // 3, k * count // 3 + 1)) for k in range(3)]


def planes_of(pixels: np.ndarray, valid: np.ndarray | None = None) -> np.ndarray:
    """A new array of grey, or of R, G and B. Other channels are averaged in three bands.

    Invalid pixels are white, so that lettering on a transparent ground has paper around it.
    """
    pixels, channels = in_bytes(pixels), pixels.shape[2]
    if channels not in (1, 3):
        planes = np.empty((3, *pixels.shape[:2]), np.uint8)
        for plane, band in zip(planes, bands_of(pixels), strict=True):
            _average(frozen(pixels).reshape(-1, channels), band.start, band.stop, plane.reshape(-1))
    else:
        planes = channels_first(pixels)
    if valid is not None:
        planes[:, ~valid] = 255
    return planes


@kernel
def _to_bytes(values: np.ndarray) -> np.ndarray:
    levels = np.empty(values.size, np.uint8)
    for i in range(values.size):
        levels[i] = np.uint32(values[i] * 65281 + (1 << 23)) >> 24  # Divides by 257, rounding.
    return levels


@kernel
def _average(pixels: np.ndarray, first: int, stop: int, plane: np.ndarray) -> None:
    share = (1 << 32) // (stop - first) + 1  # Exact for up to 4,096 channels.
    for i in range(plane.size):
        total = 0
        for channel in range(first, stop):
            total += pixels[i, np.uint64(channel)]
        plane[i] = total * share >> 32
