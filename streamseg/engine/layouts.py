"""The ways through an image that a plan chooses from, and the work that each one takes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Literal, NamedTuple

from streamseg.engine.plan import TILE, Demand
from streamseg.geometry import Shape, ceil_div
from streamseg.readers import Header

TILE_HEIGHTS = (512, 256, 128, 64, 32, 16)
PANELS = (2048, 3072, 4096, 6144, 8192, 16384)
LONG_RUN, SHORT_RUN = 256, 2  # Threads that keep close together need a smaller cache.
BAND_PIXELS = 1 << 21  # enough work for one step of an ordered pass


class Layout(NamedTuple):
    """One way through an image."""

    tile: Shape
    panel: int
    spool: Literal["memory", "disk"] | None
    run: int  # the most tiles of the usual size in one task
    band: int


def layouts_for(header: Header, demand: Demand) -> Iterator[Layout]:
    width = header.shape[1]
    tiles = [(rows, TILE) for rows in TILE_HEIGHTS if rows >= min(2 * demand.halo, TILE)]
    if demand.whole_tiles:
        tiles = [(demand.side, demand.side)]
    elif demand.halo > 16 and not demand.ordered:
        tiles.append((2 * TILE, 2 * TILE))
    for tile, run in itertools.product(tiles, (LONG_RUN, SHORT_RUN)):
        thinnest, *_ = bands = _bands(header, tile[0])
        yield Layout(tile, width, "memory", run, thinnest)
        yield Layout(tile, width, "disk", run, thinnest)
        if not header.forward_only:
            panels = [width, *(panel for panel in PANELS if panel < width)]
            for panel, band in itertools.product(panels, bands if demand.ordered else [thinnest]):
                yield Layout(tile, panel, None, run, band)


def cost_of(header: Header, demand: Demand, layout: Layout) -> float:
    """Roughly the work, where decoding the image once counts 1 and computing on it counts 1."""
    (rows, columns), halo = layout.tile, demand.halo
    computing = (1 + 2 * halo / rows) * (1 + 2 * halo / columns) + 32 / min(rows, TILE)
    computing += 1 / layout.run
    if layout.spool:
        return computing + (1.6 if layout.spool == "memory" else 3.6)
    (height, width), (chunk_rows, chunk_columns) = header.shape, header.chunks
    decoding = 1.0
    if layout.panel < width and (halo or layout.panel % chunk_columns):
        decoding = span(layout.panel, halo, chunk_columns, width) / layout.panel
    band = layout.band
    if demand.ordered and band < height and band % chunk_rows:
        decoding = max(decoding, span(band, 0, chunk_rows, height) / band)
    return computing + decoding


def cost_on_cluster(header: Header, demand: Demand, layout: Layout) -> float:
    """There, tasks share no cache, so each also decodes the chunks above and below its own."""
    if layout.spool:
        return cost_of(header, demand, layout)
    (height, width), rows = header.shape, layout.tile[0]
    tall = rows * max(1, LONG_RUN * TILE * TILE // (rows * min(layout.panel, width)))
    repeats = span(tall, demand.halo, header.chunks[0], height) / min(tall, height)
    return cost_of(header, demand, layout) + repeats - 1


def span(size: int, halo: int, chunk: int, extent: int) -> int:
    """The most that is decoded along one axis for a stretch of `size` and its halo."""
    if size % chunk == 0:
        chunks = size // chunk + 2 * ceil_div(halo, chunk)
    elif chunk % size == 0 and not halo:
        chunks = 1
    else:
        chunks = ceil_div(size + 2 * halo - 1, chunk) + 1
    return min(chunks * chunk, extent)


def _bands(header: Header, rows: int) -> list[int]:
    """The least band that is worth a step, and one of whole chunks where these are taller."""
    thinnest = rows * ceil_div(BAND_PIXELS, rows * max(header.shape[1], TILE))
    is_taller = header.chunks[0] > thinnest and header.chunks[0] % rows == 0
    return [thinnest, header.chunks[0]] if is_taller else [thinnest]
