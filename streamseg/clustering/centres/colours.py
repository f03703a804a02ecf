"""Counting distinct colours, so that iterating needs no further read of the image."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.engine.levels import frozen
from streamseg.engine.plan import Demand
from streamseg.geometry import Box
from streamseg.readers import Header


class Counts(NamedTuple):
    sample_bytes: np.ndarray  # one number; 0 where the colours could not be counted
    codes: np.ndarray  # sorted
    pixels: np.ndarray  # of each


UNCOUNTED = Counts(np.zeros(1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.int64))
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
    from streamseg.clustering.centres import colour_kernel

    codes = np.empty(len(values), np.uint32)
    colour_kernel.encode(*as_bytes(values), codes)
    return codes


def values_of(counted: Counts, channels: int) -> np.ndarray:
    sample_bytes = counted.sample_bytes.item()
    samples = counted.codes.view(f"<u{sample_bytes}").reshape(-1, 4 // sample_bytes)
    if channels == 3:
        green, red, blue, _ = samples.T
        samples = np.stack([red + green, green, blue + green], axis=1)
    return frozen(samples[:, :channels])


class Counter:
    """Counts the colours of one task's tiles, and gives up past `most` of them."""

    def __init__(self, most: int) -> None:
        self._most, self._sample_bytes, self._pixels = most, 0, 0
        self._table = np.zeros(0, np.uint8)
        self._carries = [UNCOUNTED.codes]

    def add(self, values: np.ndarray) -> None:
        from streamseg.clustering.centres import colour_kernel

        content, width = as_bytes(values)
        if self._most and table_size(width):
            if not self._table.size:
                self._table = np.zeros(table_size(width), np.uint8)
                self._sample_bytes = values.itemsize
            carries = np.empty(len(values), np.uint32)
            carried = colour_kernel.count(content, width, self._table, carries)
            self._carries.append(carries[:carried].copy())
            self._pixels += len(values)

    def result(self) -> Counts:
        from streamseg.clustering.centres import colour_kernel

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
            self._most,
            Counts(kind, codes[:listed], counts[:listed]),
            Counts(kind, carried, 256 * carries),
        )


def add(most: int, first: Counts, second: Counts) -> Counts:
    from streamseg.clustering.centres import colour_kernel

    if not first.sample_bytes.item() or first.sample_bytes != second.sample_bytes:
        return UNCOUNTED
    room = min(most, len(first.codes) + len(second.codes))
    codes, counts = np.empty(room, np.uint32), np.empty(room, np.int64)
    lists = first.codes, first.pixels, second.codes, second.pixels
    length = colour_kernel.merge(*map(frozen, lists), codes, counts)
    return UNCOUNTED if length < 0 else Counts(first.sample_bytes, codes[:length], counts[:length])
