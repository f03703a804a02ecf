"""Brings pixels of any type to the levels 0–255 that every threshold is given in.

Methods see `uint8`, or `uint16` with 257 steps to a level. So their sums are whole numbers, which
no order of adding can change, and an 8-bit picture gives the same labels in any container.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamseg.geometry import Box, Grid, Shape
from streamseg.readers import Header, Patch, Source

Range = tuple[float, float]  # the values of black and of white
SAMPLE_WINDOWS = 8  # along each side
SAMPLE_SIDE = 128
STRAYS = 4
USUAL_NODATA, LARGEST = (-9999, -99999), 1e30  # Such values are no tones, even if undeclared.
USUAL_BITS = (8, 10, 12, 14, 16, 24, 32)


def steps_per_level(pixels: np.ndarray) -> int:
    return 1 if pixels.dtype == np.uint8 else 257


def stated_range(header: Header) -> Range | None:
    """The range that needs no look at the pixels, if there is one."""
    if header.declared_range is None and header.dtype == np.uint8:
        return (255, 0) if header.min_is_white else (0, 255)
    return header.declared_range


def sample_boxes(shape: Shape) -> Iterator[Box]:
    """At most a megapixel, spread evenly. It depends on the image's size alone."""

    def spans(size: int) -> list[tuple[int, int]]:
        if size <= SAMPLE_WINDOWS * SAMPLE_SIDE:
            return [(box.top, box.bottom) for box in Grid((size, 1), (SAMPLE_SIDE, 1)).boxes()]
        starts = np.linspace(0, size - SAMPLE_SIDE, SAMPLE_WINDOWS).astype(int).tolist()
        return [(start, start + SAMPLE_SIDE) for start in starts]

    for top, bottom in spans(shape[0]):
        yield from (Box(top, left, bottom, right) for left, right in spans(shape[1]))


def extremes(pixels: np.ndarray, valid: np.ndarray | None) -> list[float]:
    """A window's least and greatest values, and then the same without its `STRAYS` pixels."""
    values = pixels.reshape(-1, pixels.shape[-1]) if valid is None else pixels[valid]
    strays = STRAYS * values.shape[1]
    values = values.astype(float).ravel()
    values = values[(np.abs(values) < LARGEST) & ~np.isin(values, USUAL_NODATA)]
    if not values.size:
        return [np.inf, -np.inf] * 2
    inner = min(strays, (values.size - 1) // 2)
    places = [0, values.size - 1, inner, values.size - 1 - inner]
    return np.partition(values, places)[places].tolist()


def sampled_range(dtype: np.dtype, windows: np.ndarray) -> Range:
    """From the `extremes` of each window. A few values far from all the others are passed over."""
    (least, low), (most, high) = windows[:, ::2].min(axis=0), windows[:, 1::2].max(axis=0)
    if dtype.kind == "f" and high > low:
        far = 50 * max(high - low, abs(high), abs(low))
        least, most = low if least < low - far else least, high if most > high + far else most
    return likely_range(dtype, float(least), float(most))


def likely_range(dtype: np.dtype, least: float, most: float) -> Range:
    """The usual range that a sample with these extremes comes from, else the extremes."""
    if least > most:  # Nothing valid was seen.
        least = most = 0
    if dtype.kind == "f":
        # Filtering overshoots a little. Data that fills little of a usual range is not in it.
        for white in (1, 255, 4095, 65535):
            fills = most > white / 8 or least == most
            if fills and least >= -0.15 * white and most <= 1.15 * white:
                return 0, white
    elif dtype.kind == "i" and (dtype.itemsize == 1 or least < np.iinfo(dtype).min / 8):
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    elif least >= 0:
        white = next((2**bits - 1 for bits in USUAL_BITS if most < 2**bits), np.iinfo(dtype).max)
        return 0, min(white, np.iinfo(dtype).max)
    return (least, most) if least < most else (least - 1, least + 1)


class Normalised(Source):
    """A source scaled so that `value_range` spans the levels. Values outside it are clipped."""

    def __init__(self, source: Source, value_range: Range) -> None:
        self._source, self._range = source, value_range
        dtype = source.header.dtype
        is_full = dtype in (np.uint8, np.uint16) and value_range == (0, np.iinfo(dtype).max)
        self._scales = not is_full
        levels = dtype if is_full else np.dtype(np.uint16)
        self.name = source.name
        self.header = replace(
            source.header,
            dtype=levels,
            declared_range=(0, np.iinfo(levels).max),
            min_is_white=False,
        )

    def read(self, box: Box) -> Patch:
        pixels, valid = self._source.read(box)
        if self._scales:
            from streamseg.engine.level_kernel import rescale

            black, white = self._range
            values = pixels.astype(np.float32) if pixels.dtype == np.float16 else pixels
            pixels = np.empty(pixels.shape, np.uint16)
            rescale(frozen(values.ravel()), float(black), 65535 / (white - black), pixels.ravel())
        return Patch(frozen(pixels), None if valid is None else frozen(valid))


def frozen(array: np.ndarray) -> np.ndarray:
    """Contiguous and read-only: numba compiles a kernel again for each other kind of array."""
    if array.flags.c_contiguous and not array.flags.writeable:
        return array
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
