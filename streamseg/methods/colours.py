"""Counting distinct colours, so that iterating needs no further read of the image."""

from __future__ import annotations

import numpy as np

from streamseg.engine.journal import Totals
from streamseg.engine.levels import frozen
from streamseg.engine.plan import Demand
from streamseg.geometry import Box
from streamseg.sources import Header

# Counts are three arrays: the bytes in a sample, the sorted codes, and the pixels of each.
# With 0 for the bytes, the colours could not be counted.
UNCOUNTED: Totals = (np.zeros(1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.int64))
MOST_BYTES = 3
ENTRY_BYTES = 12


def table_size(pixel_bytes: int) -> int:
    """The colours that such a pixel can have, or 0 where they are too many for a table."""
    return int(256**pixel_bytes) if pixel_bytes <= MOST_BYTES else 0


def counting_demand(header: Header) -> Demand:
    table = table_size(header.channels * header.dtype.itemsize) or table_size(2 * header.channels)
    colours = min(table, Box.of(header.shape).area)
    wanted = colours * _bytes_per_colour(workers=8)
    return Demand(pixel_bytes=8, worker_bytes=table, wanted_bytes=wanted)


def most_colours(granted_bytes: int, workers: int) -> int:
    return granted_bytes // _bytes_per_colour(workers)


def _bytes_per_colour(workers: int) -> int:
    # The total, its successor or its checkpoint, and two lists for each worker.
    return ENTRY_BYTES * (2 + 2 * workers)


def valid_values(pixels: np.ndarray, valid: np.ndarray | None) -> np.ndarray:
    """One row for each valid pixel."""
    return frozen(pixels.reshape(-1, pixels.shape[-1]) if valid is None else pixels[valid])


def as_bytes(values: np.ndarray) -> tuple[np.ndarray, int]:
    return frozen(values.reshape(-1).view(np.uint8)), values.shape[1] * values.itemsize


def codes_of(values: np.ndarray) -> np.ndarray:
    from streamseg.methods import colour_kernel

    codes = np.empty(len(values), np.uint32)
    colour_kernel.encode(*as_bytes(values), codes)
    return codes


def values_of(counted: Totals, channels: int) -> np.ndarray:
    sample_bytes = int(counted[0][0])
    samples = counted[1].view(f"<u{sample_bytes}").reshape(-1, 4 // sample_bytes)
    if channels == 3:
        green, red, blue, _ = samples.T
        samples = np.stack([red + green, green, blue + green], axis=1)
    return frozen(samples[:, :channels])


class Counter:
    """Counts the colours of one task's tiles, and gives up past `most` of them."""

    def __init__(self, most: int) -> None:
        self._most, self._sample_bytes, self._pixels = most, 0, 0
        self._table = np.zeros(0, np.uint8)
        self._carries = [UNCOUNTED[1]]

    def add(self, values: np.ndarray) -> None:
        from streamseg.methods import colour_kernel

        content, width = as_bytes(values)
        if self._most and table_size(width):
            if not self._table.size:
                self._table = np.zeros(table_size(width), np.uint8)
                self._sample_bytes = values.itemsize
            carries = np.empty(len(values), np.uint32)
            carried = colour_kernel.count(content, width, self._table, carries)
            self._carries.append(carries[:carried].copy())
            self._pixels += len(values)

    def result(self) -> Totals:
        from streamseg.methods import colour_kernel

        if not self._table.size:
            return UNCOUNTED
        room = min(self._most, self._pixels, len(self._table))
        codes, counts = np.empty(room, np.uint32), np.empty(room, np.int64)
        listed = colour_kernel.list_counted(self._table, codes, counts)
        if listed < 0:
            return UNCOUNTED
        kind = np.array([self._sample_bytes])
        carried, carries = np.unique(np.concatenate(self._carries), return_counts=True)
        return add(
            self._most, (kind, codes[:listed], counts[:listed]), (kind, carried, 256 * carries)
        )


def add(most: int, first: Totals, second: Totals) -> Totals:
    from streamseg.methods import colour_kernel

    if not first[0][0] or first[0][0] != second[0][0]:
        return UNCOUNTED
    room = min(most, len(first[1]) + len(second[1]))
    codes, counts = np.empty(room, np.uint32), np.empty(room, np.int64)
    length = colour_kernel.merge(*map(frozen, (*first[1:], *second[1:])), codes, counts)
    return UNCOUNTED if length < 0 else (first[0], codes[:length], counts[:length])
