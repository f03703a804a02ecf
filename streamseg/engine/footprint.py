"""The most memory that one way through an image takes."""

from __future__ import annotations

from streamseg.engine.layouts import Layout, span
from streamseg.engine.pace import LEAST_EVEN_RUN
from streamseg.engine.plan import MB, TILE, Demand, Plan
from streamseg.geometry import ceil_div, round_up
from streamseg.readers import Header
from streamseg.store.shards import SHARD_BYTES

CACHED_RUN = 8  # the most tiles in a task, where threads share a cache
THREAD_BYTES = 1 * MB
INDEX_BYTES = 200  # what is remembered of each stored tile


def project(
    header: Header, demand: Demand, layout: Layout, workers: int, process_bytes: int
) -> Plan:
    (height, width), (rows, columns), halo = header.shape, layout.tile, demand.halo
    tiles = ceil_div(height, rows) * ceil_div(width, columns)
    level_bytes = header.channels * min(header.dtype.itemsize, 2)
    chunk_bytes = header.chunk_area * header.pixel_bytes
    reading = reading_bytes(header)

    cached = not layout.spool and demand.passes > 0 and _shares_chunks(header, demand, layout)
    usual_tiles = min(layout.run, CACHED_RUN) if cached else layout.run
    longest_run = max(1, usual_tiles * TILE * TILE // (rows * columns))
    even_run = max(tiles // (8 * workers), min(LEAST_EVEN_RUN, ceil_div(tiles, 2 * workers)))
    run = min(longest_run, even_run if workers > 1 else tiles)
    cache_bytes = _cache_bytes(header, demand, layout, workers * run) if cached else 0

    # A tile is read in parts, joined, brought to levels, labelled and encoded. The last tile is
    # still alive while the next is read.
    area = min(rows + 2 * halo, height) * min(columns + 2 * halo, width)
    per_pixel = 3 * header.pixel_bytes + 2 * level_bytes + 4 * demand.label_bytes
    worker = area * (per_pixel + demand.pixel_bytes) + demand.worker_bytes + THREAD_BYTES
    worker += 0 if layout.spool else reading
    worker += min(SHARD_BYTES, height * width * demand.label_bytes)

    band, band_bytes = layout.band, 0
    if demand.ordered:
        per_pixel = level_bytes + 2 * header.masked + demand.label_bytes
        band_bytes = 2 * (min(band, height) + 2 * halo) * (width + 128) * per_pixel
        band_bytes += 4 * halo * (height + width) * level_bytes  # the border, kept for last
        worker += 0 if layout.spool else chunk_bytes

    working = max(workers * worker, demand.idle_bytes) + max(cache_bytes, band_bytes)
    working += demand.shared_bytes
    strands = header.most_strands if header.forward_only else max(1, working // (2 * reading))
    spool_workers = min(workers, strands)
    if layout.spool:
        working = max(working, spool_workers * (reading + chunk_bytes) + 4 * MB)
    held = image_bytes(header) if layout.spool == "memory" else 0
    held += process_bytes + header.resident_bytes + INDEX_BYTES * tiles
    return Plan(
        tile=layout.tile,
        halo=halo,
        workers=workers,
        panel=round_up(layout.panel, columns),
        run=run,
        band=band,
        cache_bytes=cache_bytes,
        spool=layout.spool,
        spool_workers=spool_workers,
        granted_bytes=0,
        projected_bytes=held + working,
    )


def _shares_chunks(header: Header, demand: Demand, layout: Layout) -> bool:
    return any(
        size < extent and (demand.halo or size % chunk)
        for size, chunk, extent in zip(layout.tile, header.chunks, header.shape, strict=True)
    )


def _cache_bytes(header: Header, demand: Demand, layout: Layout, in_flight: int) -> int:
    """Room to keep a chunk until the next row of tiles has used it."""
    (rows, columns), (height, width) = layout.tile, header.shape
    tall = span(rows, demand.halo, header.chunks[0], height)
    wide = span(layout.panel, demand.halo, header.chunks[1], width)
    # Running tasks reach into the next row of tiles, by whole chunks.
    ahead = tall * round_up(in_flight * columns, header.chunks[1])
    return min((tall * wide + ahead) * header.pixel_bytes, image_bytes(header))


def image_bytes(header: Header) -> int:
    return header.area * header.pixel_bytes


def reading_bytes(header: Header) -> int:
    """For one thread, while it decodes a chunk."""
    return header.chunk_area * header.pixel_bytes + header.decode_bytes
