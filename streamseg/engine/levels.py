"""Brings pixels of any type to the levels 0–255 that every threshold is given in.

Methods see `uint8`, or `uint16` with 257 steps to a level. So their sums are whole numbers, which
no order of adding can change, and an 8-bit picture gives the same labels in any container.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from streamseg.geometry import Box
from streamseg.readers import Header, Patch, Source

Range = tuple[float, float]  # the values of black and of white


def steps_per_level(pixels: np.ndarray) -> int:
    return 1 if pixels.dtype == np.uint8 else 257


def stated_range(header: Header) -> Range | None:
    """The range that needs no look at the pixels, if there is one."""
    if header.declared_range is None and header.dtype == np.uint8:
        return (255, 0) if header.min_is_white else (0, 255)
    return header.declared_range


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
