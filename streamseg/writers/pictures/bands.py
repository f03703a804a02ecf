"""Whole rows of a tiled picture, for the formats that are written from the top down."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from streamseg.engine.plan import MB, TILE, Demand
from streamseg.geometry import Grid
from streamseg.readers import Header, Source

BAND_BYTES = 26 * MB  # In a wider picture than this allows, a tile is decoded more than once.
STRIP_BYTES = MB // 2
LEAST_ROWS = 8  # a row of JPEG's blocks


def demand(header: Header) -> Demand:
    widest = 3 * (header.shape[1] + header.shape[0] // 2)  # A turn may widen it.
    band = min(max(BAND_BYTES, LEAST_ROWS * widest), TILE * widest)
    return Demand(idle_bytes=band + 6 * max(STRIP_BYTES, LEAST_ROWS * widest) + 3 * MB, passes=0)


def strip_rows(header: Header) -> int:
    return _rows_within(STRIP_BYTES, header)


def strips(source: Source) -> Iterator[np.ndarray]:
    """Rows × columns × channels, of `strip_rows` rows each but for the last."""
    header, rows = source.header, strip_rows(source.header)
    for box in Grid(header.shape, (_rows_within(BAND_BYTES, header), header.shape[1])).boxes():
        band = source.read(box).pixels
        # Copies, so that the last strip does not keep this band while the next is read.
        yield from (band[top : top + rows].copy() for top in range(0, len(band), rows))
        del band


def _rows_within(size: int, header: Header) -> int:
    """A power of two, so that strips straddle no band and bands no tile."""
    rows = max(size // (header.shape[1] * header.channels), LEAST_ROWS)
    return min(1 << rows.bit_length() - 1, TILE)
