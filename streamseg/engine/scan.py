"""The one traversal: a function mapped over tiles with halos, in parallel and in bounded memory.

Functions given to a scan may run on another machine. They must pickle, and must not change shared
state. Results always arrive in the order of `Scan.order`.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from streamseg.engine.journal import Entry, Journal, Totals
from streamseg.engine.levels import Range, frozen
from streamseg.engine.plan import Plan
from streamseg.engine.runners import Runner, stop_if_cancelled
from streamseg.geometry import Box, Grid, Shape
from streamseg.outputs.canvas import Canvas
from streamseg.outputs.codecs import Codec
from streamseg.outputs.folder import Folder
from streamseg.outputs.overviews import needs_overview
from streamseg.outputs.packs import Packer
from streamseg.sources import Header, Source

R = TypeVar("R")
Progress = Callable[[str, int, int], None]  # the stage, pixels done, pixels in all
FINISHED = "finished"
ALL_VALID = frozen(np.zeros((0, 0), bool))


class Tile(NamedTuple):
    box: Box
    outer: Box  # `box` with its halo, as far as the image reaches; this is what `pixels` holds
    pixels: np.ndarray
    valid: np.ndarray | None
    image: Shape

    @property
    def core(self) -> tuple[slice, slice]:
        """Where `box` lies in `pixels`."""
        return self.box.within(self.outer)

    @property
    def mask(self) -> np.ndarray:
        """`valid` for kernels, which take no None."""
        return ALL_VALID if self.valid is None else frozen(self.valid)


Summarise = Callable[[Iterable[Tile]], Totals]
Combine = Callable[[Totals, Totals], Totals]


class Images(Protocol):
    """What a method learns from: one `Scan`, or a collection of images."""

    @property
    def name(self) -> str: ...

    @property
    def channels(self) -> int: ...

    @property
    def granted_bytes(self) -> int: ...

    @property
    def workers(self) -> int:
        """The threads that share one process's memory."""

    def fold(self, name: str, step: Callable[[Scan, Totals | None], Totals]) -> Totals:
        """Carry totals through each image in turn. A resumed run skips the images it has done."""

    def reduce(self, name: str, summarise: Summarise, combine: Combine, halo: int = 0) -> Totals:
        """One map-reduce over every tile of every image; see `Scan.reduce`."""


@dataclass(frozen=True)
class Scan:
    source: Source
    plan: Plan
    runner: Runner
    folder: Folder  # scratch, which a resumed run finds again
    journal: Journal
    codec: Codec
    progress: Progress
    value_range: Range | None = None  # of the stored pixels, where `source` gives levels
    scope: str = ""  # tells this image's checkpoints from those of others in the journal

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def workers(self) -> int:
        return self.plan.workers

    @property
    def header(self) -> Header:
        return self.source.header

    @property
    def channels(self) -> int:
        return self.header.channels

    @property
    def granted_bytes(self) -> int:
        return self.plan.granted_bytes

    @property
    def grid(self) -> Grid:
        return Grid(self.header.shape, self.plan.tile)

    def over(self, source: Source) -> Scan:
        """The same traversal of a source that wraps this one."""
        return replace(self, source=source)

    def order(self) -> Iterator[Box]:
        """Every tile: in raster order within each panel, and the panels from left to right."""
        grid, wide = self.grid, self.plan.panel // self.plan.tile[1]
        for first in range(0, grid.columns, wide):
            for row in range(grid.rows):
                for column in range(first, min(first + wide, grid.columns)):
                    yield grid.box(row * grid.columns + column)

    def map(
        self,
        stage: str,
        function: Callable[[Iterable[Tile]], R],
        take: Callable[[R], None],
        halo: int = 0,
        boxes: Iterable[Box] | None = None,
        skipped: int = 0,
        run: int | None = None,
    ) -> None:
        """Apply `function` to runs of tiles, by default all, and `take` each result in order.

        `skipped` is the pixels that an earlier run did, for the progress.
        """
        done, total = skipped, Box.of(self.header.shape).area

        def counted(outcome: tuple[R, int]) -> None:
            nonlocal done
            take(outcome[0])
            done += outcome[1]
            self.progress(stage, done, total)

        self.progress(stage, done, total)
        boxes = self.order() if boxes is None else boxes
        runs = batched(boxes, run) if run else self._runs(iter(boxes), total - skipped)
        self.runner.run((partial(_apply, function, self.source, halo, r) for r in runs), counted)
        self.progress(stage, total, total)

    def _runs(self, boxes: Iterator[Box], pixels: int) -> Iterator[list[Box]]:
        while run := list(itertools.islice(boxes, self.plan.next_run(pixels))):
            pixels -= sum(box.area for box in run)
            yield run

    def fold(self, name: str, step: Callable[[Scan, Totals | None], Totals]) -> Totals:
        return step(self, None)

    def reduce(self, name: str, summarise: Summarise, combine: Combine, halo: int = 0) -> Totals:
        """One map-reduce. `combine` returns new arrays, and is exact, so no tiling can show.

        `name` is unique in the job: a resumed run finds its totals, whole or partial, under it.
        """
        if not halo and self.plan.tile != self.plan.stored_tile:
            return replace(self, plan=self.plan.without_halo()).reduce(name, summarise, combine)
        route = f"{self.scope} {self.plan.tile} {self.plan.panel}"
        entry = self.journal.load(name)
        if entry and entry.route == f"{self.scope} {FINISHED}":
            return entry.totals
        state = entry if entry and entry.route == route else Entry(route, 0, ())

        def take(outcome: tuple[Totals, int]) -> None:
            nonlocal state
            part, tiles = outcome
            totals = combine(state.totals, part) if state.done else part
            state = Entry(route, state.done + tiles, totals)
            self.journal.save(name, state)

        boxes = self.order()
        skipped = sum(box.area for box in itertools.islice(boxes, state.done))
        self.map(name, partial(_with_count, summarise), take, halo, boxes, skipped)
        self.journal.save(name, Entry(f"{self.scope} {FINISHED}", 0, state.totals))
        return state.totals

    def canvas(self, name: str, dtype: Any, is_overview: bool = False) -> Canvas:
        """A store for labels of this image, holding whatever an earlier run left in it."""
        rows, columns = tile = self.plan.stored_tile
        folder, grid = self.folder / f"{name}-{rows}x{columns}", Grid(self.header.shape, tile)
        has_overview = needs_overview(grid.image, is_overview)
        return Canvas(Packer(folder, grid, np.dtype(dtype), self.codec, has_overview))

    def write(
        self, name: str, assign: Callable[[Tile], np.ndarray], dtype: Any, halo: int = 0
    ) -> Canvas:
        """Store `assign(tile)`, the labels of `tile.box`, for every tile not stored before."""
        return self.fill(self.canvas(name, dtype), name, assign, halo)

    def fill(
        self, canvas: Canvas, stage: str, assign: Callable[[Tile], np.ndarray], halo: int = 0
    ) -> Canvas:
        missing = (box for box in self.order() if not canvas.holds(box))
        pack = partial(_pack, canvas.packer, assign)
        self.map(stage, pack, canvas.add, halo, missing, canvas.stored_pixels)
        return canvas


def batched(items: Iterable[R], size: int) -> Iterator[list[R]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, size)):
        yield batch


def read_tile(source: Source, box: Box, halo: int) -> Tile:
    outer = box.with_halo(halo, source.header.shape) if halo else box
    return Tile(box, outer, *source.read(outer), source.header.shape)


def _apply(
    function: Callable[[Iterable[Tile]], R], source: Source, halo: int, boxes: Sequence[Box]
) -> tuple[R, int]:
    def tiles() -> Iterator[Tile]:
        for box in boxes:
            stop_if_cancelled()
            yield read_tile(source, box, halo)

    return function(tiles()), sum(box.area for box in boxes)


def _with_count(summarise: Summarise, tiles: Iterable[Tile]) -> tuple[Totals, int]:
    counter = itertools.count()
    return summarise(tile for tile, _ in zip(tiles, counter, strict=False)), next(counter)


def _pack(packer: Packer, assign: Callable[[Tile], np.ndarray], tiles: Iterable[Tile]) -> Any:
    return packer.pack((tile.box, assign(tile)) for tile in tiles)
