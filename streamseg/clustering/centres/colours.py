"""Counting distinct colours, so that iterating needs no further read of the image."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from streamseg.engine.levels import frozen
from streamseg.engine.plan import Demand
from streamseg.geometry import Box
from streamseg.readers import Header


class Counts(NamedTuple):
    """A list of colours. Where they are very many, a table holds each count's lowest byte."""

    sample_bytes: np.ndarray  # one number; 0 where the colours could not be counted
    rounded: np.ndarray  # one number; not 0 where a pixel was counted at its nearest whole levels
    codes: np.ndarray  # sorted
    pixels: np.ndarray  # of each
    table: np.ndarray = np.zeros(0, np.uint8)


UNCOUNTED = Counts(
    np.zeros(1, int), np.zeros(1, int), np.zeros(0, np.uint32), np.zeros(0, np.int64)
)
MOST_BYTES = 3
ENTRY_BYTES = 12
TABLE_ENTRIES = 256**MOST_BYTES // ENTRY_BYTES  # of a list that is as large as the table


def table_size(pixel_bytes: int) -> int:
    """The colours that such a pixel can have, or 0 where they are too many for a table."""
    return int(256**pixel_bytes) if pixel_bytes <= MOST_BYTES else 0


def table_bytes(header: Header) -> int:
    """For looking up the exact colours. Levels may be wider than the stored pixels."""
    return table_size(header.channels * header.dtype.itemsize) or table_size(2 * header.channels)


def counting_demand(header: Header) -> Demand:
    table = table_bytes(header) or table_size(header.channels)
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
    """Those of the list."""
    from streamseg.clustering.centres import colour_kernel

    if channels == 3:
        values = np.empty((len(counted.codes), 3), np.uint16)
        colour_kernel.decode(frozen(counted.codes), values.reshape(-1))
        return frozen(values)
    sample_bytes = counted.sample_bytes.item()
    samples = counted.codes.view(f"<u{sample_bytes}").reshape(-1, 4 // sample_bytes)
    return frozen(samples[:, :channels])


def table_rows(table: np.ndarray, start: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The values and counts in a stretch of a table for three channels."""
    from streamseg.clustering.centres import colour_kernel

    codes, counts = np.empty(size, np.uint32), np.empty(size, np.int64)
    listed = colour_kernel.list_counted(table[start : start + size], codes, counts)
    codes += np.uint32(start)
    return values_of(UNCOUNTED._replace(codes=codes[:listed]), 3), counts[:listed]


class Counter:
    """Counts the colours of one task's tiles, and gives up past `most` of them.

    Pixels that are too wide for a table are counted at their nearest whole levels.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._sample_bytes = self._pixels = self._rounded = 0
        self._table = np.zeros(0, np.uint8)
        self._carries = [UNCOUNTED.codes]

    def add(self, values: np.ndarray) -> None:
        from streamseg.clustering.centres import colour_kernel

        content, width = as_bytes(values)
        if self._most and not table_size(width) and table_size(values.shape[1]):
            levels = np.empty(values.shape, np.uint8)
            self._rounded |= colour_kernel.to_levels(values.reshape(-1), levels.reshape(-1))
            content, width = as_bytes(values := levels)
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
        kind = np.array([self._sample_bytes]), np.array([self._rounded])
        found = Counts(*kind, codes[: max(listed, 0)], counts[: max(listed, 0)])
        if listed < 0:
            found = found._replace(table=self._table)
        carried, carries = np.unique(np.concatenate(self._carries), return_counts=True)
        return add(self._most, found, Counts(*kind, carried, 256 * carries))


def add(most: int, first: Counts, second: Counts) -> Counts:
    if not first.sample_bytes.item() or first.sample_bytes != second.sample_bytes:
        return UNCOUNTED
    first = first._replace(rounded=first.rounded | second.rounded)
    listed = UNCOUNTED if first.table.size or second.table.size else _merged(most, first, second)
    if listed.sample_bytes.item():
        return listed
    # Only three bytes have more colours than this. The table takes the room of part of the list.
    most -= TABLE_ENTRIES
    if most <= 0:
        return UNCOUNTED
    first, second = _with_table(first), _with_table(second)
    table = first.table + second.table
    if np.count_nonzero(wrapped := table < first.table) > most:
        return UNCOUNTED
    codes = np.flatnonzero(wrapped).astype(np.uint32)
    carries = first._replace(codes=codes, pixels=np.full(len(codes), 256))
    return _merged(most, _merged(most, first._replace(table=table), second), carries)


def _with_table(counted: Counts) -> Counts:
    if counted.table.size:
        return counted
    table, large = np.zeros(table_size(MOST_BYTES), np.uint8), counted.pixels > 255
    table[counted.codes] = counted.pixels.astype(np.uint8)
    return counted._replace(
        codes=counted.codes[large], pixels=counted.pixels[large] & ~255, table=table
    )


def _merged(most: int, first: Counts, second: Counts) -> Counts:
    """`first`, with the list of `second` added to its own."""
    from streamseg.clustering.centres import colour_kernel

    room = min(most, len(first.codes) + len(second.codes))
    codes, counts = np.empty(room, np.uint32), np.empty(room, np.int64)
    lists = first.codes, first.pixels, second.codes, second.pixels
    length = colour_kernel.merge(*map(frozen, lists), codes, counts)
    return UNCOUNTED if length < 0 else first._replace(codes=codes[:length], pixels=counts[:length])
