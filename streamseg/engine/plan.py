"""What a step demands of memory, and the plan that meets it. `planner.py` makes the plan."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from streamseg.errors import BudgetError, option
from streamseg.geometry import Shape, ceil_div
from streamseg.readers import Header

MB = 1_000_000
PROCESS_BYTES = 240 * MB  # Python, the libraries, and numba while it compiles
KERNELS_BYTES = 15 * MB  # what compiling a further set of kernels leaves behind
TILE = 512
PAGE_PIXELS = 150_000_000  # past this, one image keeps every worker busy
LIKELY_WANT = 25 * MB  # for each worker, and one more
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
    whole_tiles: bool = False  # whether tiles must be squares of `side`, whatever the budget
    side: int = TILE  # or a multiple of it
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
    fetches: int = 1  # chunks that one worker reads at once

    @property
    def stored_tile(self) -> Shape:
        return min(self.tile[0], TILE), min(self.tile[1], TILE)

    def without_halo(self) -> Plan:
        """Large tiles only spread the cost of a halo. Usual ones stay in the processor's cache."""
        parts = math.prod(self.tile) // math.prod(self.stored_tile)
        return replace(self, tile=self.stored_tile, run=self.run * parts)


def kernels(name: str, sets: int) -> frozenset[str]:
    """A first run compiles these, which takes memory for good, as a library does."""
    return frozenset(f"kernels of {name}, {number}" for number in range(sets))


def library_bytes(libraries: Iterable[str]) -> int:
    return sum(LIBRARY_BYTES.get(name, KERNELS_BYTES) for name in libraries)


def refusal(budget: int, least: int) -> BudgetError:
    enough = f"{ceil_div(least, MB)}MB"
    return BudgetError(
        f"a budget of {budget // MB} MB is too small for this job: "
        f"use {option('memory', enough)} or more"
    )


def is_better_alone(header: Header, demand: Demand, plan: Plan) -> bool:
    """Whether a page that fits a share of the budget should wait for all of it."""
    is_starved = plan.granted_bytes < min(demand.wanted_bytes, LIKELY_WANT)
    return is_starved or header.area > PAGE_PIXELS
