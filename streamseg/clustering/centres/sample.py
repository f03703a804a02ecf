"""A bounded sample of pixels that depends on the images alone, and not on how they are read.

Each image is cut, in raster order, into equal stretches, and one pixel is drawn from each. It gets
a random key, scaled by the stretch's length, and the smallest keys of all the images are kept.
So every pixel of a collection has the same chance, and a small image is taken whole.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from streamseg.engine.levels import frozen, steps_per_level
from streamseg.engine.plan import Demand
from streamseg.engine.tile_pass import Tile
from streamseg.geometry import ceil_div
from streamseg.readers import Header
from streamseg.store.checkpoints import Totals

MOST_PIXELS = 1 << 18
MOST_VALUES = 1 << 20


def in_steps(values: np.ndarray) -> np.ndarray:
    """Values in 257ths of a level, whatever their type."""
    return frozen(values if steps_per_level(values) > 1 else values * np.uint16(257))


def sampling_demand(header: Header) -> Demand:
    size, area = _size(header.channels), header.area
    row_bytes = 8 + 2 * header.channels
    return Demand(
        pixel_bytes=ceil_div(4 * row_bytes, max(1, area // size)),
        worker_bytes=row_bytes * min(area, size),
        shared_bytes=(4 * row_bytes + 24) * min(area, size),  # with the distances of seeding
    )


class Sampler:
    """Its totals are the keys of the pixels kept, and their values."""

    def __init__(self, channels: int) -> None:
        self._channels, self._size = channels, _size(channels)

    def collecting(self) -> tuple[Callable[[Tile], None], list[Totals]]:
        """As for `FrameMeans`."""
        parts: list[Totals] = [(np.zeros(0), np.zeros((0, self._channels), np.uint16))]
        return partial(self._add, parts), parts

    def _add(self, parts: list[Totals], tile: Tile) -> None:
        from streamseg.clustering.centres.sample_kernel import draw

        (rows, columns), (height, width) = tile.box.shape, tile.image
        stretch = max(1, height * width // self._size)
        room = rows * min(columns, columns // stretch + 2)
        keys, values = np.empty(room), np.empty((room, self._channels), np.uint16)
        corner = tile.box.top * width + tile.box.left
        drawn = draw(tile.pixels, tile.mask, corner, width, stretch, keys, values)
        parts.append((keys[:drawn].copy(), values[:drawn].copy()))

    def combine(self, *parts: Totals) -> Totals:
        keys, values = map(np.concatenate, zip(*parts, strict=True))
        if len(keys) <= self._size:
            return keys, values
        # Equal keys all stay, so that the order of combining cannot choose between them.
        kept = keys <= np.partition(keys, self._size - 1)[self._size - 1]
        return keys[kept], values.compress(kept, axis=0)

    def colours(self, totals: Totals) -> tuple[np.ndarray, np.ndarray]:
        """The sample's distinct colours in a fixed order, and the pixels of each."""
        _, drawn = totals
        values = drawn.take(np.lexsort(drawn.T), axis=0)
        is_first = np.ones(len(values), bool)
        is_first[1:] = (values[1:] != values[:-1]).any(axis=1)
        firsts = np.flatnonzero(is_first)
        return values.take(firsts, axis=0), np.diff(firsts, append=len(values))


def _size(channels: int) -> int:
    return max(1, min(MOST_PIXELS, MOST_VALUES // channels))
