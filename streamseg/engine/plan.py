"""The memory plan. All arithmetic on bytes is here, in pure functions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from streamseg.errors import BudgetError, option
from streamseg.geometry import Grid, Shape, ceil_div, round_up
from streamseg.readers import Header
from streamseg.store.shards import SHARD_BYTES

MB = 1_000_000
PROCESS_BYTES = 240 * MB  # Python, the libraries, and numba while it compiles
KERNELS_BYTES = 15 * MB  # what compiling a further set of kernels leaves behind
THREAD_BYTES = 1 * MB
TILE = 512
TILE_HEIGHTS = (512, 256, 128, 64, 32, 16)
PANELS = (2048, 3072, 4096, 6144, 8192, 16384)
LONG_RUN, SHORT_RUN = 256, 8
LEAST_EVEN_RUN = 16  # Short runs end together, but each has a fixed cost.
LEAST_CLUSTER_TASKS = 64
BAND_PIXELS = 1 << 21  # enough work for one step of an ordered pass
PAGE_BYTES = 80 * MB  # the least share for one of several pages at once
PAGE_PIXELS = 150_000_000  # past this, one image keeps every worker busy
LIKELY_WANT = 25 * MB  # for each worker, and one more
LEAST_JOB_BYTES = 10 * MB
# What stays in memory once a reader or a writer has used it.
LIBRARY_BYTES = {
    "GDAL": 66 * MB,
    "zarr": 21 * MB,
    "PDFium": 15 * MB,
    "Little CMS": 15 * MB,
    "HTTP": 21 * MB,
    "object store": 53 * MB,
    "onnxruntime": 40 * MB,
}
LISTED_BYTES = 700  # what is remembered of each file of a folder
INDEX_BYTES = 200  # what is remembered of each stored tile


@dataclass(frozen=True)
class Demand:
    """What a method needs, beside the pixels of its tiles and their labels."""

    halo: int = 0
    pixel_bytes: int = 0  # for each pixel of a tile with its halo
    worker_bytes: int = 0
    shared_bytes: int = 0
    idle_bytes: int = 0  # between passes, when the workers hold nothing
    wanted_bytes: int = 0  # would make it faster; `Plan.granted_bytes` says how many it gets
    slack_bytes: int = 0  # kept from caches, since its arrays leave holes among their chunks
    label_bytes: int = 1
    passes: int = 1  # over tiles, in parallel; with more than one, a small image is kept decoded
    ordered: bool = False  # whether it also makes a pass over whole rows, from the top down
    whole_tiles: bool = False  # whether tiles must be squares of TILE, whatever the budget
    libraries: frozenset[str] = frozenset()  # that it loads

    def but(self, **changes: Any) -> Demand:
        return replace(self, **changes)

    def __add__(self, other: Demand) -> Demand:
        """Enough for both in one pass."""
        summed = ("pixel_bytes", "worker_bytes", "shared_bytes", "idle_bytes", "wanted_bytes")
        sums = {name: getattr(self, name) + getattr(other, name) for name in summed}
        return (self | other).but(passes=max(self.passes, other.passes), **sums)

    def __or__(self, other: Demand) -> Demand:
        """Enough for the passes of both, one after the other."""
        most = {name: max(value, getattr(other, name)) for name, value in vars(self).items()}
        libraries = self.libraries | other.libraries
        return replace(Demand(**most), passes=self.passes + other.passes, libraries=libraries)


@dataclass(frozen=True)
class Plan:
    tile: Shape
    halo: int
    workers: int
    panel: int  # tiles go in raster order through one panel of this width after another
    run: int  # tiles in one task
    band: int  # rows in one step of an ordered pass
    cache_bytes: int  # for decoded chunks that several tiles need
    spool: Literal["memory", "disk"] | None  # where an awkward source is first copied to
    spool_workers: int
    granted_bytes: int
    projected_bytes: int

    @property
    def stored_tile(self) -> Shape:
        return min(self.tile[0], TILE), min(self.tile[1], TILE)

    def next_run(self, pixels_left: int, workers: int) -> int:
        """Runs shorten towards the end of a pass, so that the workers finish together."""
        share = pixels_left // (2 * workers * math.prod(self.tile))
        return min(self.run, max(share, LEAST_EVEN_RUN)) if workers > 1 else self.run

    def without_halo(self) -> Plan:
        """Large tiles only spread the cost of a halo. Usual ones stay in the processor's cache."""
        parts = math.prod(self.tile) // math.prod(self.stored_tile)
        return replace(self, tile=self.stored_tile, run=self.run * parts)


class _Layout(NamedTuple):
    """One way through an image."""

    tile: Shape
    panel: int
    spool: Literal["memory", "disk"] | None
    run: int  # the most tiles of the usual size in one task
    band: int


def make_plan(
    header: Header, demand: Demand, budget: int, workers: int, process_bytes: int = PROCESS_BYTES
) -> Plan:
    """The fastest plan for at most `workers` threads that fits `budget`."""
    layouts = _layouts(header, demand)
    if demand.slack_bytes:
        spare = max(0, budget - process_bytes - least_bytes(header, demand))
        process_bytes += min(demand.slack_bytes, spare)
    plan = _fastest(header, demand, layouts, budget, workers, process_bytes)
    if plan is None:
        raise refusal(budget, process_bytes + least_bytes(header, demand))
    return _spend_the_rest(plan, header, demand, budget)


def cluster_plan(
    header: Header, demand: Demand, budget: int, process_bytes: int, threads: int
) -> Plan:
    """A plan for worker processes of `threads` each. Their tasks share nothing but the budget."""
    layouts = (layout for layout in _layouts(header, demand) if layout.spool != "memory")
    share = (budget - process_bytes) // threads
    plan = _fastest(header, demand, layouts, share, 1, 0)
    if plan is None:
        raise refusal(budget, process_bytes + threads * least_bytes(header, demand))
    granted = min(demand.wanted_bytes, share - plan.projected_bytes)
    projected = process_bytes + threads * (plan.projected_bytes + granted)
    # A cluster may grow during a pass, so the tasks are never few.
    run = max(1, min(plan.run, Grid(header.shape, plan.tile).size // LEAST_CLUSTER_TASKS))
    return replace(plan, run=run, granted_bytes=granted, projected_bytes=projected)


def collection_demand(demand: Demand, granted_bytes: int) -> Demand:
    """For one pass over one image of many, while the totals of all are held beside its own."""
    return demand.but(
        shared_bytes=2 * demand.shared_bytes + granted_bytes * 3 // 2,
        wanted_bytes=0,
        passes=min(demand.passes, 1),
    )


def share_out(spare_bytes: int, workers: int) -> int:
    """How many pages can run side by side."""
    return max(1, min(workers, spare_bytes // PAGE_BYTES))


def kernels(name: str, sets: int) -> frozenset[str]:
    """A first run compiles these, which takes memory for good, as a library does."""
    return frozenset(f"kernels of {name}, {number}" for number in range(sets))


def library_bytes(libraries: Iterable[str]) -> int:
    return sum(LIBRARY_BYTES.get(name, KERNELS_BYTES) for name in libraries)


def is_better_alone(header: Header, demand: Demand, plan: Plan) -> bool:
    """Whether a page that fits a share of the budget should wait for all of it."""
    is_starved = plan.granted_bytes < min(demand.wanted_bytes, LIKELY_WANT)
    return is_starved or math.prod(header.shape) > PAGE_PIXELS


def _fastest(
    header: Header,
    demand: Demand,
    layouts: Iterable[_Layout],
    budget: int,
    workers: int,
    process_bytes: int,
) -> Plan | None:
    costs = {layout: _cost(header, demand, layout) for layout in layouts}
    best, best_time = None, math.inf
    for layout, cost in sorted(costs.items(), key=lambda pair: pair[1]):
        for count in range(workers, 0, -1):
            if cost / count >= best_time:
                break
            plan = _project(header, demand, layout, count, process_bytes)
            if (free := budget - plan.projected_bytes) >= 0:
                time = cost / count * _want_penalty(demand, free, count)
                best, best_time = (plan, time) if time < best_time else (best, best_time)
    return best


def _want_penalty(demand: Demand, free: int, workers: int) -> float:
    """A method that runs out of the bytes it wants is many times slower. It seldom needs all."""
    likely_need = min(demand.wanted_bytes, (1 + workers) * LIKELY_WANT)
    return 1 + 3 * max(0, likely_need - free) / max(1, likely_need)


def least_bytes(header: Header, demand: Demand) -> int:
    """What one thread needs, beside the process itself."""
    layouts = (layout for layout in _layouts(header, demand) if layout.spool != "memory")
    return min(_project(header, demand, way, 1, 0).projected_bytes for way in layouts)


def refusal(budget: int, least: int) -> BudgetError:
    enough = f"{ceil_div(least, MB)}MB"
    return BudgetError(
        f"a budget of {budget // MB} MB is too small for this job: "
        f"use {option('memory', enough)} or more"
    )


def _layouts(header: Header, demand: Demand) -> Iterator[_Layout]:
    width = header.shape[1]
    least = TILE if demand.whole_tiles else min(2 * demand.halo, TILE)
    tiles = [(rows, TILE) for rows in TILE_HEIGHTS if rows >= least]
    if demand.halo > 16 and not (demand.ordered or demand.whole_tiles):
        tiles.append((2 * TILE, 2 * TILE))
    for tile, run in itertools.product(tiles, (LONG_RUN, SHORT_RUN)):
        thinnest, *_ = bands = _bands(header, tile[0])
        yield _Layout(tile, width, "memory", run, thinnest)
        yield _Layout(tile, width, "disk", run, thinnest)
        if not header.forward_only:
            panels = [width, *(panel for panel in PANELS if panel < width)]
            for panel, band in itertools.product(panels, bands if demand.ordered else [thinnest]):
                yield _Layout(tile, panel, None, run, band)


def _cost(header: Header, demand: Demand, layout: _Layout) -> float:
    """Roughly the work, where decoding the image once counts 1 and computing on it counts 1."""
    (rows, columns), halo = layout.tile, demand.halo
    computing = (1 + 2 * halo / rows) * (1 + 2 * halo / columns) + 32 / min(rows, TILE)
    computing += 1 / layout.run
    if layout.spool:
        return computing + (1.6 if layout.spool == "memory" else 3.6)
    (height, width), (chunk_rows, chunk_columns) = header.shape, header.chunks
    decoding = 1.0
    if layout.panel < width and (halo or layout.panel % chunk_columns):
        decoding = _span(layout.panel, halo, chunk_columns, width) / layout.panel
    band = layout.band
    if demand.ordered and band < height and band % chunk_rows:
        decoding = max(decoding, _span(band, 0, chunk_rows, height) / band)
    return computing + decoding


def _span(size: int, halo: int, chunk: int, extent: int) -> int:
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


def _project(
    header: Header, demand: Demand, layout: _Layout, workers: int, process_bytes: int
) -> Plan:
    (height, width), (rows, columns), halo = header.shape, layout.tile, demand.halo
    tiles = ceil_div(height, rows) * ceil_div(width, columns)
    level_bytes = header.channels * min(header.dtype.itemsize, 2)
    chunk_bytes = math.prod(header.chunks) * header.pixel_bytes
    reading = chunk_bytes + header.decode_bytes

    cached = not layout.spool and demand.passes > 0 and _shares_chunks(header, demand, layout)
    longest_run = max(1, (SHORT_RUN if cached else layout.run) * TILE * TILE // (rows * columns))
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
    held = _image_bytes(header) if layout.spool == "memory" else 0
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


def _shares_chunks(header: Header, demand: Demand, layout: _Layout) -> bool:
    return any(
        size < extent and (demand.halo or size % chunk)
        for size, chunk, extent in zip(layout.tile, header.chunks, header.shape, strict=True)
    )


def _cache_bytes(header: Header, demand: Demand, layout: _Layout, in_flight: int) -> int:
    """Room to keep a chunk until the next row of tiles has used it."""
    (rows, columns), (height, width) = layout.tile, header.shape
    tall = _span(rows, demand.halo, header.chunks[0], height)
    wide = _span(layout.panel, demand.halo, header.chunks[1], width)
    # Running tasks reach into the next row of tiles, by whole chunks.
    ahead = tall * round_up(in_flight * columns, header.chunks[1])
    return min((tall * wide + ahead) * header.pixel_bytes, _image_bytes(header))


def _image_bytes(header: Header) -> int:
    return math.prod(header.shape) * header.pixel_bytes


def _spend_the_rest(plan: Plan, header: Header, demand: Demand, budget: int) -> Plan:
    free = budget - plan.projected_bytes
    whole = _image_bytes(header) - plan.cache_bytes
    reads_again = demand.passes + demand.ordered > 1 and not plan.spool
    keeps_image = reads_again and whole + min(demand.wanted_bytes, free // 4) <= free
    kept = _image_bytes(header) if demand.ordered else whole  # Bands then live beside the cache.
    if keeps_image and kept <= free:
        plan = replace(plan, cache_bytes=_image_bytes(header))
        free -= kept
    granted = min(demand.wanted_bytes, free)
    return replace(plan, granted_bytes=granted, projected_bytes=budget - free + granted)
